// Guarantee 1: no job dies.
#include "tests/sim/world.h"

namespace sharedio::sim {

// Nothing excuses this.
void Referee::check_jobs_on(int node) const {
  if (!world_.machines[node].running.empty()) fail(1, node, "the reset kills a job");
}

void Referee::on_halt(int node) {
  if (node == host) check_jobs_on(host);
}

void Referee::on_start(int node) {
  ++tally.jobs;
  if (!world_.machines[node].link) fail(1, node, "a job starts without a link");
}

void Referee::on_kill_by_us(JobId job) {
  for (int node = 0; node < world_.size(); ++node) {
    if (!world_.machines[node].running.contains(job)) continue;
    if (!write_overtaken_) fail(1, node, "our write kills a job");
    return forgive(Race::overwritten);
  }
}

}  // namespace sharedio::sim
