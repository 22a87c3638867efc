#include "common/cli/reboot/cluster_reading.h"

#include "common/os/machine.h"
#include "common/roll/survey.h"
#include "common/slurm/slurm.h"

namespace sharedio {

void RollReading::read(bool needs_jobs, bool needs_settings) {
  // The job table is read again after this many times as long as a reading took beyond a cheap one.
  constexpr int table_rest = 250;
  constexpr Duration longest_rest = 5min;
  constexpr Duration cheap_reading = 100ms;
  const Uptime start = now().uptime;
  const bool reads_jobs = needs_jobs || start >= table_due_;
  SlurmView view = read_slurm(
      {.all_nodes = true, .jobs = reads_jobs, .reservations = true, .settings = needs_settings});
  if (reads_jobs) {
    table_due_ =
        start + std::min(table_rest * (now().uptime - start - cheap_reading), longest_rest);
  } else {
    view.jobs = jobs_left(view_.jobs.value(), view);
  }
  // Slurm forgets them for a while, when a node is undrained.
  for (auto& node : view.nodes) {
    WallTime& known = boot_times_[node.name];
    if (node.boot_time != WallTime{}) known = node.boot_time;
    node.boot_time = known;
  }
  view_ = std::move(view);
}

}  // namespace sharedio
