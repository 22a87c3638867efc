// The site's programs that a roll runs for its trays: steps, SkipIf and CheckCommand. They run
// beside the roll's loop, which has drains to renew meanwhile.
#pragma once

#include <future>

#include "common/cli/reboot/setup.h"

namespace sharedio {

struct WorkResult {
  StepResult result;
  std::string output;  // The file, if it is kept.
  Names last_lines;
};

// `error` gets the last lines of `tail`, since the cause is usually among them.
WorkResult work_result(const std::string& error, bool may_go_on, std::string output,
                       std::string_view tail);

// CheckCommand, for one tray.
WorkResult run_site_check(const Names& nodes, const std::string& output);

// Only a failure leaves its last lines.
void note_result(WorkResult work, TrayMemory& memory);

class SiteWork {
 public:
  // Without a store, no output is kept.
  SiteWork(const RollSetup& setup, const RollStore* store) : setup_(setup), store_(store) {}

  // A step that an earlier driver has started here can no longer be followed.
  void note_cut_off(std::vector<TrayMemory>& memories) const;

  // Whatever these moves and memories, which have been stored, call for.
  void start(const std::vector<Move>& moves, const std::vector<TrayMemory>& memories,
             bool only_steps);
  // Puts the results of those that have ended into the memories.
  void collect(std::vector<TrayMemory>& memories);
  bool is_idle() const { return running_.empty(); }

  // The name of that file in the store's outputs.
  static std::string output_name(const std::string& node, const TrayMemory& memory,
                                 const RollStep& step);

 private:
  enum class Purpose { step, skip_if, check };
  struct Running {
    Purpose purpose = Purpose::step;
    std::shared_ptr<WorkResult> result;
    std::future<void> ended;
  };

  const RollStep* local_step(const TrayMemory& memory) const;
  std::string output_path(const std::string& name) const;
  void launch(std::size_t tray, Purpose purpose, std::function<WorkResult()> work);
  WorkResult switch_tray(const Names& nodes, bool on) const;

  const RollSetup& setup_;
  const RollStore* store_;
  std::map<std::size_t, Running> running_;  // By tray.
};

}  // namespace sharedio
