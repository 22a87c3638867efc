// Follows the tasks of a roll's steps on their nodes, and fetches their output. A node runs a task
// at most once, so any driver may take up where another has left off.
#pragma once

#include "common/cli/reboot/site_work.h"
#include "common/ipc/json.h"

namespace sharedio {

class TaskWatch {
 public:
  TaskWatch(const RollSetup& setup, const RollStore* store) : setup_(setup), store_(store) {}

  // A step's result goes into its tray's memory once it has ended on every node.
  void collect(std::vector<TrayMemory>& memories);

 private:
  struct Watched {
    Json request;
    std::string file;
    Uptime give_up{};
    std::optional<StepResult> end;
  };

  const RollStep* task_of(const TrayMemory& memory) const;
  bool fetch(const Names& nodes);
  WorkResult result_of(const std::string& node) const;

  const RollSetup& setup_;
  const RollStore* store_;
  std::map<std::string, Watched> watched_;  // By node.
};

}  // namespace sharedio
