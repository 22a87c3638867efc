// What the watch has last found, for the threads that answer callers.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "common/watch/problems.h"

namespace sharedio {

struct Fleet {
  Settings settings;
  // Each node's NodeAddr, by its name in Slurm. Nothing until Slurm has answered.
  std::optional<std::unordered_map<std::string, std::string>> addresses;
  std::uint32_t slurm_user = 0;
  // Slurm's PrivateData, which counts as set while it is not known.
  bool private_jobs = true;
  bool private_nodes = true;
};

struct Verdicts {
  WallTime time{};  // The epoch before the first round has ended.
  Problems problems;
  std::string metrics;
};

// Each node's switch, by the last sweep that has seen the node.
using Leaves = std::map<std::string, std::string>;

// A value that one thread replaces whole, while others go on using the one that they have.
template <typename Value>
class Latest {
 public:
  explicit Latest(Value value = {}) { set(std::move(value)); }

  std::shared_ptr<const Value> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }
  void set(Value value) {
    auto fresh = std::make_shared<const Value>(std::move(value));
    const std::lock_guard lock(mutex_);
    value_.swap(fresh);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Value> value_;
};

}  // namespace sharedio
