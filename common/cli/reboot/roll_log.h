// What a roll tells the log and NotifyCommand.
#pragma once

#include "common/cli/logbook.h"
#include "common/cli/reboot/setup.h"

namespace sharedio {

class RollLog {
 public:
  // It has an entry for each tray that is not settled, and one for each step.
  RollLog(const RollSetup& setup, const std::vector<TrayMemory>& memories);

  int during(const std::function<int()>& work) { return book_.during(work); }
  void note_round(const std::vector<TrayFacts>& trays, const std::vector<Move>& moves,
                  const std::vector<TrayMemory>& memories);
  void conclude(const std::vector<Move>& moves, const std::string& outcome);

 private:
  Entry step_entry(std::size_t tray, const StepProgress& progress) const;

  const RollSetup& setup_;
  Logbook book_;
  std::map<std::size_t, Entry> steps_;  // Those that run, by tray.
};

// For a stored roll that has ended or stopped.
void notify_of_roll(const RollSetup& setup, const RollStore& store);

}  // namespace sharedio
