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

void Referee::on_switch_off(int node) {
  check_jobs_on(node);
  // Slurm alone would mark a node DOWN that was switched off in a reboot, or reboot it again.
  accounts_[node].outcome.reset();
  if (node != host) return;
  host_goes_down_ = true;
  if (flashes_ > 0 && is_guarded()) fail(1, node, "the host is switched off in a flash");
}

void Referee::on_flash_start() {
  if (++flashes_ > 1) fail(1, host, "two flashes overlap");
  if (host_goes_down_) fail(1, host, "a flash begins in a shutdown");
}

void Referee::on_flash_end() {
  --flashes_;
  for (int node = 0; node < world_.size(); ++node) check_jobs_on(node);
}

void Referee::on_start(int node) {
  ++tally.jobs;
  if (is_in_steps_) fail(1, node, "a job starts between a roll's first step and its check");
  if (is_pulled_) fail(1, node, "a job starts on a tray that is safe to pull");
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
