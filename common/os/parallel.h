// Blocking work for many nodes, a few dozen at a time.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace sharedio {

// Calls `work` for every index, even if some throw, and then throws the first failure.
inline void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t max_threads = 32;
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(std::min(count, max_threads));
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (auto i = next++; i < count; i = next++) {
        try {
          work(i);
        } catch (...) {
          failures[i] = std::current_exception();
        }
      }
    });
  }
  threads.clear();
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace sharedio
