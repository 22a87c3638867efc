#include "common/cli/changing.h"

#include <fmt/core.h>

#include "common/cli/registry.h"
#include "common/core/hostlist.h"
#include "common/ipc/facts_json.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {

void apply_changes(const Changes& changes, bool dry_run) {
  if (!dry_run) return change_slurm(changes);
  for (const auto& change : changes) say("Would " + describe(change));
}

void despite_absence(const std::function<void()>& action) {
  const Uptime give_up = now().uptime + slurm_patience;
  for (int refusals = 0, round = 0;; ++round) {
    try {
      return until_written(action);
    } catch (const std::exception& error) {
      if (perform(Look{.query = SlurmQuery{.settings = true}}, {}).view) ++refusals;
      if (refusals > 2 || interrupted() || now().uptime > give_up) throw;
      if (round == 0) log("{}; trying again", error.what());
    }
    pause_for(slurm_retry);
  }
}

void require_enforce_mode() {
  if (config().settings.mode == Mode::observe) {
    throw std::runtime_error(config_path() +
                             " has Mode=observe, in which nothing is changed. To remove all that "
                             "an earlier mode has left: sharedio purge");
  }
}

std::string describe(const Job& job) {
  const bool ends = job.end != WallTime{};
  return fmt::format("job {} of {} on {}: {}{}", job.id, job.user, compress_hostlist(job.nodes),
                     Json(job.state).get<std::string>(),
                     job.state == JobState::completing ? ""
                     : ends                            ? ", ends by " + local_time(job.end)
                                                       : ", with no end in sight");
}

void kill_jobs(const std::vector<Job>& jobs, bool dry_run) {
  Changes changes;
  for (const auto& job : jobs) {
    if (job.state == JobState::completing) continue;
    say((dry_run ? "Would kill " : "Killing ") + describe(job));
    changes.push_back({.kind = Change::Kind::cancel_job, .job = job.id});
  }
  if (!dry_run) change_slurm(changes);
}

}  // namespace sharedio
