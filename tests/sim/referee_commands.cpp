// What the commands of `sharedio` promise, and what they take over from the admin who runs them.
#include <algorithm>

#include "common/arguments/command.h"
#include "common/core/backfill.h"
#include "common/protocol/request_record.h"
#include "tests/sim/world.h"

namespace sharedio::sim {

void Referee::on_program_start(const Program& program) {
  if (!program.is_admins()) return;
  const bool ends_repair = program.is("service", "end");
  const bool meets_another = std::ranges::any_of(world_.programs, [&](const Program& other) {
    return &other != &program && other.is_admins() && !other.status;
  });
  if (meets_another || !(ends_repair || program.is("power", "on"))) ++orders_;
  if (ends_repair) is_pulled_ = false;
  if (program.is("roll", "retry")) steps_run_.clear();
  for (int node = 0; node < world_.size(); ++node) {
    Account& account = accounts_[node];
    if (ends_repair) account.in_repair = false;
    account.rolled.reset();
    account.is_drained_in_roll &= !program.is("roll");
  }
  if (program.is("reboot")) on_roll_start(program);
}

void Referee::on_roll_start(const Program& program) {
  for (int node = 0; node < world_.size(); ++node) {
    Account& account = accounts_[node];
    if (!contains(program.words, "/flash") && !account.boots_before_roll)
      account.boots_before_roll = world_.machines[node].boots;
    const bool ends_down = contains(program.words, "down");
    // It leaves a node alone that is DOWN for a cause of its own.
    if (account.may_stay_down) continue;
    account.may_stay_down = ends_down;
    if (ends_down && world_.slurm.settings.return_to_service != 2)
      account.rolled = {"rolled.", false, true};
    if (contains(program.words, "resume")) account.rolled = Wish{};
  }
}

void Referee::on_program_end(const Program& program) {
  if (program.is_admins() && program.status != exit_ok && orders_ == 1 && !world_.is_troubled &&
      !world_.check_fails && !world_.slurm.settings.power_saving)
    fail(2, host, program.name() + " fails, with nothing to explain it");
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
    if (accounts_[node].rolled && !is_passed_over) accounts_[node].outcome = accounts_[node].rolled;
  }
}

void Referee::on_step(int node, const std::string& command) {
  const int place = std::max(node, 0);
  if (!steps_run_.emplace(node, command).second) fail(2, place, "a step runs again unasked");
  if (is_pulled_) fail(1, place, "a step begins on a tray that is safe to pull");
  for (int each = 0; each < world_.size(); ++each) check_jobs_on(each);
  if (node >= 0) accounts_[node].runs_task = true;
  is_in_steps_ = true;
  ++running_steps_;
}

void Referee::on_step_end(int node) {
  if (node >= 0) accounts_[node].runs_task = false;
  --running_steps_;
}

void Referee::on_check(bool passed) {
  check_failed_ = !passed;
  is_in_steps_ = is_in_steps_ && !passed;
}

// A guard's command counts though the guard was killed. A roll's step does not if it was cut off,
// and nobody follows it any more.
bool Referee::is_guarded() const {
  return std::ranges::any_of(world_.programs, [&](const Program& program) {
    const bool drives = program.is("reboot") || program.is("roll");
    if (program.is("guard")) return !program.status || program.running_child().has_value();
    return !program.status && drives && accounts_[host].runs_task;
  });
}

bool Referee::has_resuming_roll() const {
  return std::ranges::any_of(world_.programs, [](const Program& program) {
    return program.is("reboot") && contains(program.words, "resume");
  });
}

bool Referee::has_run_power() const {
  return std::ranges::any_of(world_.programs, [](const Program& program) {
    return program.is("power") || contains(program.words, "/lenovo");
  });
}

void Referee::on_reservation(const Change& change, const Writer& writer) {
  if (writer.program == nullptr || !writer.program->is("cancel") || is_ledger(change.reservation))
    return;
  on_commands_write(host, change, *writer.program);
}

// Notes a request, and tells whether more than `most` have come in 10 s.
bool Referee::floods(std::deque<Duration>& times, std::size_t most) const {
  times.push_back(world_.clock.now());
  while (times.front() < times.back() - 10s) times.pop_front();
  return times.size() > most;
}

void Referee::on_any_read(const Versions& reader) {
  if (floods(recent_reads_[&reader], 100)) fail(4, host, "a program floods Slurm with reads");
}

void Referee::on_any_write(const Change& change, const Writer& writer) {
  if (floods(recent_writes_[writer.name + " " + change.node], 60))
    fail(4, host, writer.name + " floods Slurm with writes");
  auto& [last, repeats] = last_writes_[writer.name];
  repeats = std::exchange(last, change) == change ? repeats + 1 : 0;
  if (repeats == 50) fail(4, host, writer.name + " repeats a write without end");
}

void Referee::on_comment(int node, const Change& change, const Writer& writer) {
  // An admin may release a tray that has failed. One who does so under a step has been warned.
  const auto ends_steps = [](const Claim& claim) { return claim.step > 0 && !claim.live(); };
  if (writer.program != nullptr && std::ranges::any_of(change.claims, ends_steps) &&
      (writer.program->is("cancel") || writer.program->is("service", "end"))) {
    if (running_steps_ > 0 && writer.program->is("cancel"))
      fail(1, node, "a tray is released in a step");
    is_in_steps_ = false;
  }
  if (writer.program == nullptr || !writer.program->is("cancel")) return;
  // The end of a client's request is stored on its host.
  for (int each = 0; each < world_.size(); ++each) {
    const auto request = stored_request(world_.slurm.nodes[each]);
    if (each == node || (request && is_ended(change.claims, request->claim)))
      on_commands_write(each, change, *writer.program);
  }
}

void Referee::on_commands_write(int node, const Change& change, const Program& program) {
  Account& account = accounts_[node];
  const Node& now = world_.slurm.nodes[node];
  if (program.is("cancel") || !account.outcome.value_or(Wish()).down) account.outcome.reset();
  if (!program.is("reboot")) account.rolled.reset();
  // That option ends an admin's drain, once the roll has done its work on the tray.
  const bool is_rolled = (program.is("reboot") || program.is("roll")) && has_resuming_roll() &&
                         !account.is_drained_in_roll &&
                         seal_on(world_.slurm.nodes[host].claims, now.name) != nullptr;
  if (is_rolled && account.standing && account.standing->drain &&
      (account.standing->reason.empty() || !contains(now.reason, account.standing->reason)))
    account.standing.reset();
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
