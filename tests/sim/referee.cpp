#include "tests/sim/referee.h"

#include <algorithm>

#include "common/core/drain.h"
#include "common/protocol/request.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

using Kind = Change::Kind;

bool wants_reboot(const Node& node) { return node.reboot_requested || node.reboot_issued; }

bool is_commands(const Node& node) {
  const auto own = record_of(node);
  return (own && command_in(*own)) || std::ranges::any_of(node.claims, &Claim::live);
}

bool differs(const Node& a, const Node& b) {
  const auto state = [](const Node& n) {
    return std::tie(n.down, n.drain, n.fail, n.reboot_requested, n.reboot_issued, n.powering_up,
                    n.powered_down, n.invalid, n.next, n.reason);
  };
  return state(a) != state(b);
}

}  // namespace

void Referee::fail(int guarantee, int node, std::string_view what) const {
  throw Violation(fmt::format("guarantee {}: {} ({})", guarantee, what, world_.name(node)));
}

void Referee::forgive(Race race) {
  world_.note("forgiven: {}", race_names.at(static_cast<int>(race)));
  tally.races.at(static_cast<int>(race)) = 1;
}

void Referee::drop_outcome(int node) {
  accounts_[node].outcome.reset();
  accounts_[node].rolled.reset();
}

void Referee::drop_wishes(int node, Race race) {
  Account& account = accounts_[node];
  if (account.standing || account.outcome) forgive(race);
  account.standing.reset();
  drop_outcome(node);
}

// Slurm keeps one reason. On a node that we hold, an admin's drain and a reboot or a DOWN with a
// reason differ only in whether that flag has come since we last wrote the node. If a second
// command comes before we have read the first, or the flag goes again, Slurm has lost the
// difference.
void Referee::note_replaced_reason(int node) {
  const Node& now = world_.slurm.nodes[node];
  Account& account = accounts_[node];
  const bool is_held = now.drained() && !now.hold.empty() && now.hold != boot_note;
  if (!is_held || now.reason.empty() || parse_record(now.reason)) return;
  const bool has_reboot = now.reboot_requested || without_reboot_marks(now.reason) != now.reason;
  const bool has_new_flag = (has_reboot && !contains(now.hold, ",had_reboot")) ||
                            (now.down && !now.reboot_issued && !contains(now.hold, ",was_down"));
  const bool is_drain = account.standing && account.standing->drain;
  if (has_new_flag && is_drain) {
    drop_wishes(node, Race::lost_by_slurm);
    account.may_stay_down |= now.down;
  }
  if (!has_new_flag && !std::exchange(account.may_stay_drained, true)) forgive(Race::lost_by_slurm);
}

void Referee::on_reason_replaced(int node, const Node& before, bool sets_down) {
  Account& account = accounts_[node];
  if (!before.drain || account.may_stay_drained) return;
  // Another write to the Comment has taken our note of the drain with it.
  if (!before.hold.starts_with("shown:")) forgive(Race::overwritten);
  // The reboot of a request would end a DOWN, so we keep that as a drain.
  account.may_stay_drained =
      !before.hold.starts_with("shown:") || (sets_down && stored_request(before));
}

void Referee::on_request(int node, const Node& before, const std::string& reason) {
  Account& account = accounts_[node];
  const Node& now = world_.slurm.nodes[node];
  const bool ends_down = now.next == NextState::down;
  const bool joins = account.reboot_allowed || before.powering_up ||
                     !world_.machines[node].slurmd || world_.machines[node].stopping;
  ++account.version;
  ++orders_;
  if (!reason.empty()) on_reason_replaced(node, before, false);
  account.taken &= account.reboot_owed;
  account.reboot_owed = account.reboot_allowed = true;
  account.cancelling = false;
  account.may_stay_down |= ends_down;
  account.ends_down |= ends_down;
  // A reboot ends a DOWN, a next state ends a drain, and a reason replaces the last.
  auto& standing = account.standing;
  if (standing && (!standing->drain || now.next != NextState::none)) standing.reset();
  if (standing && !reason.empty()) standing->reason = reason;
  note_replaced_reason(node);

  drop_outcome(node);
  if (joins) return;
  // That is how an admin keeps a node out, so it holds whatever our commands do meanwhile.
  if (ends_down) {
    if (world_.slurm.settings.return_to_service != 2) account.outcome = {reason, false, true};
  } else if (!account.in_repair && !is_commands(before) &&
             (now.next == NextState::resume || !account.may_stay_drained)) {
    account.outcome = Wish{};
  }
}

void Referee::on_command(int node, const Node& before, const Change& change) {
  Account& account = accounts_[node];
  const Node& now = world_.slurm.nodes[node];
  ++account.version;
  ++orders_;
  drop_outcome(node);
  account.standing.reset();
  if (change.kind == Kind::resume || change.kind == Kind::cancel_reboot) {
    account.reboot_owed = false;
    account.cancelling = account.reboot_allowed;
    account.cancel_version = account.version;
    const auto request = stored_request(before);
    if (request) account.cancelled.push_back(request->claim);
    account.plain_cancel = request && request->job == 0 && !account.at_gate &&
                           before.hold.starts_with("shown:") &&
                           !contains(before.hold, ",had_reboot") && !before.boot_awaited() &&
                           !before.down && !now.drained();
    account.taken = false;
    note_replaced_reason(node);
    account.in_repair = false;
    // The boot that follows is one that Slurm no longer expects.
    account.may_stay_down |= account.reboot_allowed || before.reboot_issued ||
                             !world_.machines[node].slurmd || world_.machines[node].stopping;
    return;
  }
  const bool drains = change.kind == Kind::drain;
  account.is_drained_in_roll = std::ranges::any_of(world_.programs, [](const Program& program) {
    return !program.status && program.is("reboot") && contains(program.said, "Trays:");
  });
  (drains ? account.may_stay_drained : account.may_stay_down) = true;
  if (!drains) on_reason_replaced(node, before, true);
  // On a node that is DOWN, only the reason changes, as it would for an admin's DOWN.
  if (before.down && !before.reboot_issued && !std::exchange(account.may_stay_down, true))
    forgive(Race::lost_by_slurm);
  // Slurm alone would end these too.
  const bool ends = drains ? now.next != NextState::none || account.ends_down
                           : account.reboot_allowed || wants_reboot(now) || now.powering_up ||
                                 world_.slurm.settings.return_to_service == 2;
  if (!ends) account.standing = {change.reason, drains, !drains};
  note_replaced_reason(node);
}

void Referee::on_reconfigure() {
  for (int node = 0; node < world_.size(); ++node) {
    const Node& now = world_.slurm.nodes[node];
    Account& account = accounts_[node];
    if (now.powering_up) account.may_stay_down = true;
    // The job's reboot had taken the place of a request that a crash had lost.
    if (now.powering_up && !wants_reboot(now) && !stored_request(now) &&
        std::exchange(account.reboot_owed, false)) {
      forgive(Race::lost_by_slurm);
    }
    if (now.powering_up || now.next != NextState::none) ++account.version;
    if (now.next == NextState::none) continue;
    // With the next state gone, an ASAP drain stays.
    account.may_stay_drained = true;
    if (!stored_request(now)) drop_wishes(node, Race::lost_by_slurm);
  }
}

// A node that crashes, or that cannot boot in time, may end DOWN as it would with Slurm alone.
void Referee::on_fault(int node) {
  accounts_[node].may_stay_down = accounts_[node].has_crashed = true;
  accounts_[node].rolled.reset();
  if (accounts_[node].outcome && !accounts_[node].outcome->down) accounts_[node].outcome.reset();
}

void Referee::on_slurms_move(int node, const Node& before) {
  const Node& now = world_.slurm.nodes[node];
  Account& account = accounts_[node];
  account.switched_off &= !world_.machines[node].slurmd || world_.machines[node].stopping;
  if (!differs(before, now)) return;
  ++account.version;
  // 22.05 erases the reason of any node that it wakes, and leaves its drain or DOWN.
  if (before.powered_down && now.powering_up && now.reason.empty() && !record_of(before)) {
    if (account.standing) account.standing->reason.clear();
    if (account.outcome) account.outcome->reason.clear();
  }
  account.reason_erased |= before.powered_down && account.standing &&
                           contains(before.reason, account.standing->reason) &&
                           !contains(now.reason, account.standing->reason);
  note_replaced_reason(node);
  // 24.11 takes an unexpected boot for the one that was requested, and leaves the node DOWN for it.
  if (before.reboot_requested && !wants_reboot(now)) {
    account.reboot_owed = false;
    account.standing.reset();
    drop_outcome(node);
  }
  if (now.invalid) {
    account.may_stay_drained = true;
    drop_outcome(node);
    if (!reboot_timed_out(now)) return;
  }
  if (before.powering_up && now.powered_down) {
    if (!world_.is_troubled) fail(4, node, "a node is not woken, with no fault to explain it");
    account.may_stay_down = account.wake_timed_out = true;
    drop_wishes(node, Race::lost_by_slurm);
  }
  // A failed prolog drains the node under whatever reason it has.
  if (now.drain && !before.drain && now.reason == before.reason && now.reason != "resumed") {
    account.may_stay_drained = true;
    drop_outcome(node);
    forgive(Race::lost_by_slurm);
  }
  // A second reboot replaces a reason that the first has marked.
  if (now.reason == "reboot issued" && !now.hold.starts_with("shown:"))
    drop_wishes(node, Race::lost_by_slurm);
  if (before.boot_awaited() && reboot_timed_out(now)) {
    // Nothing stops the clock of a reboot that a job has triggered, so its timeout is ours to undo.
    // With ReturnToService=2 the node takes jobs again before anyone can read that.
    const bool returns = world_.slurm.settings.return_to_service == 2;
    if (before.powering_up && node == host && !world_.is_troubled)
      return returns ? drop_wishes(node, Race::lost_by_slurm) : void();
    if (!world_.is_troubled && !account.switched_off && !has_run_power())
      fail(4, node, "ResumeTimeout passes with no fault to explain it");
    account.may_stay_down = true;
    // 24.11 leaves the drain that came with ASAP.
    account.may_stay_drained |= now.drain && !record_of(now);
    drop_wishes(node, Race::lost_by_slurm);
  }
}

bool Referee::is_over(int node, const Record& request) const {
  const auto boot = fmt::format("b{}", world_.machines[node].boots);
  return (!request.boot.empty() && request.boot != boot) ||
         contains(accounts_[node].cancelled, request.claim);
}

void Referee::on_restart(const std::vector<NodeRecord>& before) {
  for (int node = 0; node < world_.size(); ++node) {
    const Node& now = world_.slurm.nodes[node];
    Account& account = accounts_[node];
    ++account.version;
    account.may_stay_down |= before[node].last_response != world_.slurm.nodes[node].last_response;
    if (!differs(before[node], now)) continue;
    drop_wishes(node, Race::lost_by_slurm);
    account.may_stay_down = account.may_stay_drained = true;
    // Slurm waits for ever for a node that it has forgotten was back. The manual says to restart
    // slurmd.
    if (now.invalid && now.reboot_issued)
      world_.machines[node].must_register |= world_.machines[node].slurmd;
    account.in_repair = false;
    const auto stored = stored_request(now);
    const bool holds_request = wants_reboot(now) || stored;
    const Machine& machine = world_.machines[node];
    const bool boots = !machine.powered || machine.stopping;
    const bool is_ours = account.taken && !account.job_wants_reboot && !boots;
    // Neither a request that is over nor a job's can stand for an admin's later one.
    const bool served =
        stored && (is_over(node, *stored) || boots || (stored->job != 0 && !wants_reboot(now)));
    // Slurm sends a reboot once, and the gate may have come and gone.
    const bool sent = now.reboot_issued && !stored;
    const bool lost = account.reboot_owed && (!holds_request || served || sent) && !is_ours;
    const bool repeated = holds_request && !account.reboot_allowed;
    if (lost || repeated) forgive(Race::lost_by_slurm);
    account.reboot_owed &= !lost;
    account.reboot_allowed |= repeated;
  }
}

void Referee::on_reboot_for_job(int node) {
  Account& account = accounts_[node];
  ++account.version;
  ++orders_;
  account.reboot_allowed = account.job_wants_reboot = true;
  account.cancelling = false;
  drop_outcome(node);
}

void Referee::on_reboot_lost(int node) {
  world_.is_troubled = accounts_[node].reboot_missed = true;
  if (accounts_[node].taken && stored_request(world_.slurm.nodes[node])) return;
  if (std::exchange(accounts_[node].reboot_owed, false)) forgive(Race::lost_by_slurm);
}

// A cancel binds once the daemon has read it.
void Referee::on_reading(int node, const Node& shown, Version seen) {
  Account& account = accounts_[node];
  const bool is_current = seen.by_others == account.version;
  const auto request = stored_request(shown);
  account.taken |= is_current && request && !is_over(node, *request);
  if (node == host && account.cancelling && account.plain_cancel &&
      seen.by_others == account.cancel_version && !world_.slurm.nodes[host].drained()) {
    account.cancelling = account.reboot_allowed = false;
  }
}

void Referee::on_write(int node, const Change& change, const Node& before, const Writer& writer) {
  Account& account = accounts_[node];
  const Node& now = world_.slurm.nodes[node];
  Version& seen = writer.seen[node];
  const bool by_command = writer.program != nullptr && writer.program->is_admins();
  write_overtaken_ = seen.by_others != account.version ||
                     (by_command && seen.by_daemons != account.daemons_writes);
  if (by_command) {
    ++account.version;
    ++seen.by_others;
    on_commands_write(node, change, *writer.program);
  } else {
    ++account.daemons_writes;
    account.at_gate &= !stored_request(now) || wants_reboot(now);
  }
  if (write_overtaken_) {
    drop_wishes(node, Race::overwritten);
    account.cancel_version = 0;
    account.may_stay_drained |= now.drain && !parse_record(now.reason);
    account.may_stay_down |= now.down || before.down || !world_.machines[node].slurmd;
    account.in_repair = false;
    const bool drops =
        (wants_reboot(before) && (!wants_reboot(now) || account.reboot_missed)) ||
        (by_command && stored_request(before) && !stored_request(now) && !wants_reboot(now));
    if (drops && std::exchange(account.reboot_owed, false)) {
      forgive(Race::overwritten);
    }
    return;
  }
  if (node != host && wants_reboot(before) && !wants_reboot(now) && account.reboot_owed &&
      !stored_request(now) && writer.name != "sharedio-reboot") {
    fail(3, node, "we cancel a client's reboot");
  }
  // Only these take a reboot back. What they erase must be back in the end.
  if (change.kind == Kind::resume || change.kind == Kind::cancel_reboot) return;
  if (account.in_repair && before.drained() && !now.drained()) {
    fail(3, node, "we undrain a node that is out for repair");
  }
  if (const auto& wish = account.standing) {
    const auto holds = [&](const Node& state) {
      return contains(state.reason, wish->reason) && (wish->drain ? state.drain : state.down);
    };
    if (holds(before) && !holds(now)) fail(3, node, "we erase an admin's drain or reason");
  }
}

void Referee::on_reset(int node) {
  Account& account = accounts_[node];
  if (account.runs_task) fail(1, node, "a node reboots in its task");
  if (node == host) {
    host_goes_down_ = true;
    if (flashes_ > 0) fail(1, node, "the host reboots in a flash");
    ++tally.resets;
    // Slurm wakes it while it boots, and would have run ResumeCommand without us too.
    const bool is_started_twice =
        world_.slurm.nodes[node].powering_up && !world_.machines[node].slurmd &&
        (has_run_power() || account.wake_timed_out || account.has_crashed);
    if (!account.reboot_allowed && !is_started_twice) fail(2, node, "a reboot that nobody wants");
    if (account.cancelling) forgive(Race::late_cancel);
  }
  // One that Slurm has yet to issue is another request.
  account.reboot_allowed = world_.slurm.nodes[node].reboot_requested;
  account.reboot_owed = account.cancelling = false;
}

// Any boot serves a reboot that was issued while the node was off.
void Referee::on_boot(int node) {
  const Node& now = world_.slurm.nodes[node];
  if (now.reboot_issued || contains(now.reason, "marks=it") || reboot_timed_out(now) ||
      stored_request(now))
    accounts_[node].reboot_owed = false;
}

void Referee::on_power_off(int node, bool by_us) {
  if (node == host) host_goes_down_ = false;
  accounts_[node].switched_off = world_.machines[node].stays_off;
  // Any boot serves a request, though one that Slurm still holds may fire as well.
  accounts_[node].reboot_owed = false;
  accounts_[node].taken = false;
  // Slurm has drained the node for a job that it refused, and the node alone knew that.
  const Node& now = world_.slurm.nodes[node];
  const std::string reason = without_reboot_marks(now.reason);
  if (now.drain && (contains(reason, prolog_error) || contains(reason, "resumed"))) {
    accounts_[node].may_stay_drained = true;
    drop_outcome(node);
    forgive(Race::lost_by_slurm);
  }
  for (int client = 1; node == host && by_us && client < world_.size(); ++client)
    check_jobs_on(client);
}

}  // namespace sharedio::sim
