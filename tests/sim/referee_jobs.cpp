// Guarantee 1: no job dies.
#include <algorithm>

#include "tests/sim/world.h"

namespace sharedio::sim {

void Referee::on_last_look(const Versions& seen) { seen_at_reset_ = seen; }

void Referee::on_rest(const Versions& seen) {
  const auto has_job = [&](const Node& node) { return world_.slurm.has_job(node); };
  if (std::ranges::none_of(world_.slurm.nodes, has_job)) on_last_look(seen);
}

// The reset kills what runs there. That is forgiven only if the drain went after the host's last
// reading, and the node's daemon could not refuse the job, or did not know of the reset.
void Referee::check_jobs_on(int node) {
  const Account& account = accounts_[node];
  if (world_.machines[node].running.empty()) return;
  const bool opened_late = account.openings > seen_at_reset_[node].openings;
  const bool host_resumed = accounts_[host].openings > seen_at_reset_[host].openings;
  const bool cut_off =
      account.called && account.untold && (account.opened_by != Actor::us || host_resumed);
  const bool unaware = node == host && !reset_noted_;
  if (!opened_late || !(account.unchecked || cut_off || unaware))
    fail(1, node, "the reset kills a job");
  forgive(Race::unguarded_launch);
}

void Referee::on_halt(int node) {
  if (node == host) check_jobs_on(host);
}

void Referee::on_start(int node) {
  const Machine& machine = world_.machines[node];
  ++tally.jobs;
  accounts_[node].unchecked = !machine.agent;
  accounts_[node].untold = !accounts_[node].told;
  if (machine.link) return;
  if (machine.agent) fail(1, node, "a job starts without a link");
  forgive(Race::unguarded_launch);
}

void Referee::on_kill_by_us(JobId job) {
  for (int node = 0; node < world_.size(); ++node) {
    if (!world_.machines[node].running.contains(job)) continue;
    if (!write_overtaken_) fail(1, node, "our write kills a job");
    return forgive(Race::overwritten);
  }
}

}  // namespace sharedio::sim
