// The site's commands for many nodes, run while their caller goes on with other nodes.
#pragma once

#include <map>
#include <string>

#include "common/core/time.h"
#include "common/os/parallel.h"

namespace sharedio {

class Background {
 public:
  // How often a caller that has nothing else to do should collect.
  static constexpr Duration poll_interval = 50ms;

  std::size_t room() const { return max_running - running_.size(); }
  bool empty() const { return running_.empty(); }
  bool runs(const std::string& node) const { return running_.contains(node); }

  // Only while there is room, and one at a time for a node.
  void start(const std::string& node, Action action) {
    running_[node] = in_background(std::move(action));
  }

  // The nodes whose action has ended since the last call, each with what it threw, if anything.
  std::map<std::string, std::string> collect() {
    std::map<std::string, std::string> errors;
    for (auto& [node, future] : running_) {
      if (!has_ended(future)) continue;
      std::string& error = errors[node];
      try {
        future.get();
      } catch (const std::exception& failure) {
        error = failure.what();
      }
    }
    for (const auto& ended : errors) running_.erase(ended.first);
    return errors;
  }

 private:
  // A command takes up to three descriptors, of the 1,024 that a process usually has.
  static constexpr std::size_t max_running = 128;

  std::map<std::string, std::future<void>> running_;
};

}  // namespace sharedio
