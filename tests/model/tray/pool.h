// A value that is stored once, however many states have it.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>

namespace sharedio::model {

// Equal values have equal keys.
template <typename T>
std::string key_of(const T& value);
template <typename T>
bool is_same(const T& a, const T& b);

template <typename T>
class Pooled {
 public:
  Pooled() = default;
  explicit Pooled(const T& value) {
    std::string key = key_of(value);
    for (auto [found, end] = pool().index.equal_range(key); found != end; ++found) {
      id_ = found->second;
      if (is_same(**this, value)) return;
    }
    id_ = pool().values.size();
    pool().values.push_back(value);
    pool().index.emplace(std::move(key), id_);
  }

  // Most steps leave most values as they were.
  void set(const T& value) {
    if (!is_same(**this, value)) *this = Pooled(value);
  }

  const T& operator*() const { return pool().values[id_]; }
  const T* operator->() const { return &**this; }
  bool operator==(const Pooled&) const = default;

  // No state may be used afterwards.
  static void forget_all() { pool() = {}; }

 private:
  struct Pool {
    std::deque<T> values{T()};
    std::unordered_multimap<std::string, std::uint32_t> index{{key_of(T()), 0}};
  };
  static Pool& pool() {
    static Pool all;
    return all;
  }

  std::uint32_t id_ = 0;
};

}  // namespace sharedio::model
