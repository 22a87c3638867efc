// An admin's shift at the tray: the commands and faults that are under way, and what it takes for
// all to come to rest. The seeded schedules and the exhaustive search both play through it.
#pragma once

#include "tests/sim/world.h"

namespace sharedio::sim {

class Shift {
 public:
  explicit Shift(World& world) : world_(world) {}

  void start(Task task, Duration delay);
  bool is_calm() const;
  // Ends the faults and the jobs, and follows the runbook. Throws if something is left.
  void come_to_rest();
  void call_for_remedy() { needs_remedy_ = true; }

  Task sharedio(std::string line);
  Task kill_daemon(int node, Duration length);
  Task stop_controller(bool cleanly, Duration length);
  Task cut_off(int node, Duration length);

 private:
  void settle();
  void mend_adapters();
  Task count_down(Task task);
  Task follow_runbook();
  bool shows_busy_step() const;

  World& world_;
  int under_way_ = 0;
  bool needs_remedy_ = false;
  std::size_t roll_remedies_ = 0;
  Duration last_remedy_{};
};

}  // namespace sharedio::sim
