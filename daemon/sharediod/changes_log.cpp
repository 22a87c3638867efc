#include "daemon/sharediod/changes_log.h"

#include "common/os/log.h"

namespace sharedio {
namespace {

void log_link(const Link& before, const State& state) {
  const Link& after = state.agent.memory().link;
  if (!after.up && after.fault != before.fault) log("link down: {}", after.fault);
  if (after.up && after.judged && (!before.up || !before.judged)) log("link up");
  if (!has_dropped(before, after)) return;
  if (after.up) log("link down and up again");
  Names jobs;
  for (const auto job : state.jobs_at_risk()) jobs.push_back(std::to_string(job));
  if (!jobs.empty()) log("the link was lost under job {}", join(jobs, ", job "));
}

}  // namespace

void log_changes(const Memory& before, const State& state) {
  const Memory& after = state.agent.memory();
  log_link(before.link, state);
  const Request& request = after.request;
  if (after.gate_called && !before.gate_called) log("Slurm asks for a reboot");
  if (request.phase != before.request.phase || request.obstacle != before.request.obstacle) {
    const char* phase = request.phase != Phase::none ? name_of(request.phase)
                        : after.cancelled            ? "cancelled"
                                                     : "over";
    log("request: {}{}{}", phase, request.obstacle.empty() ? "" : ": ", request.obstacle);
  }
  if (after.promise && !before.promise) {
    log("{} is about to reset the adapter: refusing launches", state.config.tray.host);
  }
  if (before.promise && !after.promise)
    log("the reset of {} is over or off", state.config.tray.host);
  if (after.disputed_trays != before.disputed_trays) {
    const std::string dispute = state.agent.tray_dispute();
    log_line(dispute.empty() ? "the files of this tray agree again" : dispute);
  }
  const Claim* seal = seal_on(after.claims, state.config.node);
  if ((seal != nullptr) != (seal_on(before.claims, state.config.node) != nullptr)) {
    log_line(seal != nullptr ? "the tray is sealed: " +
                                   describe_claim(*seal, state.agent.rules().tray.adapter_host(
                                                             state.agent.rules().node))
                             : "the tray is no longer sealed");
  }
  if (after.refused != before.refused) log("refused a job");
}

}  // namespace sharedio
