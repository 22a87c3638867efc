// What the commands of `sharedio` promise, and what they take over from the admin who runs them.
#include <algorithm>

#include "common/arguments/command.h"
#include "common/core/backfill.h"
#include "tests/sim/world.h"

namespace sharedio::sim {

void Referee::on_program_start(const Program& program) {
  if (!program.is_admins()) return;
  const bool ends_repair = program.is("service", "end");
  if (ends_repair) is_pulled_ = false;
  for (int node = 0; node < world_.size(); ++node) {
    Account& account = accounts_[node];
    if (ends_repair) account.in_repair = false;
    if (program.is("reboot") && !account.boots_before_roll)
      account.boots_before_roll = world_.machines[node].boots;
  }
}

void Referee::on_program_end(const Program& program) {
  if (program.status != exit_ok) return;
  if (program.is("service", "start") && !contains(program.words, "--no-wait")) {
    is_pulled_ = true;
    if (flashes_ > 0 && is_guarded()) fail(1, host, "a tray is called safe to pull in a flash");
    for (int node = 0; node < world_.size(); ++node) check_jobs_on(node);
  }
  if (!program.is("reboot")) return;
  if (check_failed_) fail(2, host, "a roll is called done, though its check failed");
  for (int node = 0; node < world_.size(); ++node) {
    // It passes over a client that is DOWN or out for repair, and says so.
    const bool is_passed_over = node != host && contains(program.said, "no reboot for a client");
    if (std::exchange(accounts_[node].boots_before_roll, {}) == world_.machines[node].boots &&
        !is_passed_over)
      fail(2, node, "a roll is called done, without its reboot");
  }
}

bool Referee::is_guarded() const {
  return std::ranges::any_of(world_.programs,
                             [](auto& program) { return program.is("guard") && !program.status; });
}

bool Referee::has_run_power() const {
  return std::ranges::any_of(world_.programs, [](auto& program) { return program.is("power"); });
}

void Referee::on_reservation(const Change& change, const Writer& writer) {
  if (writer.program == nullptr || !writer.program->is("cancel") || is_ledger(change.reservation))
    return;
  on_commands_write(host, change, *writer.program);
}

void Referee::on_comment(int node, const Change& change, const Writer& writer) {
  if (writer.program != nullptr && writer.program->is("cancel"))
    on_commands_write(node, change, *writer.program);
}

void Referee::on_commands_write(int node, const Change& change, const Program& program) {
  Account& account = accounts_[node];
  const Node& now = world_.slurm.nodes[node];
  account.outcome.reset();
  if (program.is("service", "start")) account.in_repair = true;
  if (change.kind == Change::Kind::reboot && now.reboot_requested) {
    account.reboot_allowed = true;
    account.cancelling = false;
  }
  if (!program.is("cancel")) return;
  for (Account& each : accounts_) each.boots_before_roll.reset();
  account.reboot_owed = false;
  account.cancelling = account.reboot_allowed;
  // It says so: the host is lost, or Slurm no longer expects the boot that is under way.
  account.may_stay_down |= now.down || !world_.machines[node].slurmd;
}

}  // namespace sharedio::sim
