// Sets of the numbers below a bound, which can only be joined.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace sharedio::topology {

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t bound) : parent_(bound) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  // The least member of the set.
  std::size_t find(std::size_t member) {
    while (parent_[member] != member) {
      parent_[member] = parent_[parent_[member]];
      member = parent_[member];
    }
    return member;
  }

  void join(std::size_t a, std::size_t b) {
    const auto [least, other] = std::minmax({find(a), find(b)});
    parent_[other] = least;
  }

 private:
  std::vector<std::size_t> parent_;
};

}  // namespace sharedio::topology
