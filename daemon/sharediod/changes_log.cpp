#include "daemon/sharediod/changes_log.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

// Without port events a drop shows up to a second late, when the job that it hit has ended already.
std::set<JobId> recent_jobs(const Memory& before, const Memory& after) {
  constexpr Duration memory_span = 2s;
  static std::map<JobId, Uptime> last_seen;
  const Uptime time = now().uptime;
  for (const JobId job : before.jobs) last_seen[job] = time;
  std::erase_if(last_seen, [&](const auto& entry) { return time - entry.second > memory_span; });
  std::set<JobId> jobs = after.jobs;
  for (const auto& entry : last_seen) jobs.insert(entry.first);
  return jobs;
}

void log_link(const Link& before, const Link& after, const std::set<JobId>& jobs) {
  if (!after.up && after.fault != before.fault) log("link down: {}", after.fault);
  if (after.up && after.judged && (!before.up || !before.judged)) log("link up");
  const bool blinked = before.up && after.up && after.since != before.since;
  if (blinked) log("link down and up again");
  if ((blinked || (before.up && !after.up)) && !jobs.empty()) {
    log("the link was lost under job {}", fmt::join(jobs, ", job "));
  }
}

}  // namespace

void log_changes(const Memory& before, const Memory& after, const NodeConfig& config) {
  // No job is hit by a reset that the clients were empty for.
  const bool planned = after.promise || after.request.phase == Phase::resetting;
  const auto recent = recent_jobs(before, after);
  log_link(before.link, after.link, planned ? after.jobs : recent);
  const Request& request = after.request;
  if (after.gate_called && !before.gate_called) log("Slurm asks for a reboot");
  if (request.phase != before.request.phase || request.obstacle != before.request.obstacle) {
    const char* phase = request.phase != Phase::none ? name_of(request.phase)
                        : after.cancelled            ? "cancelled"
                                                     : "over";
    log("request: {}{}{}", phase, request.obstacle.empty() ? "" : ": ", request.obstacle);
  }
  if (after.promise && !before.promise) {
    log("{} is about to reset the adapter: refusing launches", config.tray.host);
  }
  if (before.promise && !after.promise) log("the reset of {} is over or off", config.tray.host);
  if (after.refused != before.refused) log("refused a job");
}

}  // namespace sharedio
