#include "tests/model/tray/judge.h"

#include <algorithm>

#include "common/protocol/request_record.h"

namespace sharedio::model::judge {
namespace {

void excuse(State& state, Race race) { state.excuses |= 1U << static_cast<unsigned>(race); }

void drop_wishes(State& state, int node, Race race) {
  Account& account = state.accounts.at(node);
  if (account.drained || account.ends_down) excuse(state, race);
  account.drained = account.ends_down = false;
}

bool acts(const State& state, Kind kind) {
  return std::ranges::any_of(state.owners, [&](const Owner& owner) {
    return owner.kind == kind && owner.turn == Turn::acting;
  });
}

// A program is between two writes to the node, and only the first is checked against a reading.
bool is_being_written(const State& state, int node) {
  const auto is_unchecked = [&](const auto& writer) {
    const auto next = std::ranges::find_if(*writer.writes, [&](const Change& change) {
      return change.node == name_of(node) && change.claims.empty() && !change.ports;
    });
    return next != writer.writes->end() && !next->basis && next->kind != Change::Kind::clear_reason;
  };
  return std::ranges::any_of(state.machines, is_unchecked) ||
         std::ranges::any_of(state.owners, is_unchecked);
}

void note_overwriting(State& state, int node) {
  if (is_being_written(state, node)) drop_wishes(state, node, Race::overwritten);
}

// Slurm keeps one reason, which cannot tell of both an admin's drain and a new reboot or DOWN.
void note_replaced_reason(State& state, int node) {
  const Node& now = *state.nodes.at(node);
  if (now.hold.empty() || parse_record(now.reason) || !state.accounts.at(node).drained) return;
  if (now.has_reboot() ? !was_held_in_reboot(now) : now.down && !contains(now.hold, ",was_down"))
    drop_wishes(state, node, Race::lost_by_slurm);
}

const char* unrest_of(const State& state, int node) {
  const Node& now = *state.nodes.at(node);
  const Account& account = state.accounts.at(node);
  if (state.machines.at(node).run != Run::up || now.has_reboot() || now.not_responding)
    return "guarantee 4: a reboot never ends";
  if (contains(now.reason, "sharedio:") && (now.drain || now.down))
    return "guarantee 4: our drain stays";
  if (!now.claims.empty() || !now.hold.empty() || !now.ports.empty())
    return "guarantee 3: a claim stays in the Comment";
  if (account.owed) return "guarantee 2: a request is lost";
  if (account.ends_down && !(now.down && !now.drain && now.reason.starts_with(admins_down)))
    return "guarantee 2: the outcome is not that of Slurm alone";
  if (account.drained && !(now.drain && now.reason.starts_with(admins_drain)))
    return "guarantee 3: an admin's drain is lost";
  if (now.drain && !account.may_stay_drained) return "guarantee 4: a drain that no admin set stays";
  if (now.down && !account.may_stay_down) return "guarantee 4: the node stays DOWN";
  return nullptr;
}

}  // namespace

void on_request(State& state, int return_to_service) {
  Account& account = state.accounts[host];
  const Node& now = *state.nodes[host];
  // As in the simulation, a request that joins other work has no outcome of its own.
  const bool joins = account.allowed || state.machines[host].run != Run::up ||
                     std::ranges::any_of(now.claims, &Claim::live);
  account.taken = account.taken && account.owed;
  account.owed = account.allowed = true;
  account.is_cancelled = false;
  account.drained = account.drained && now.next == NextState::none;
  account.may_stay_down = account.may_stay_down || now.next == NextState::down;
  // With ReturnToService=2, Slurm alone ends that DOWN at the next registration.
  account.ends_down = now.next == NextState::down && !joins && return_to_service != 2;
  note_replaced_reason(state, host);
  note_overwriting(state, host);
}

void on_write(State& state, const Change& change, const State& before) {
  const int node = change.node == tray.host ? host : client;
  Account& account = state.accounts.at(node);
  const Node& was = *before.nodes.at(node);
  const Node& now = *state.nodes.at(node);
  if (before.has_started_job() && state.job == JobRun::none)
    throw Violation("guarantee 1: our write kills a job");
  const auto shows_drain = [](const Node& n) {
    return n.drain && contains(n.reason, admins_drain);
  };
  // Only a resume takes a reboot back. What it erases must be back in the end.
  if (account.drained && shows_drain(was) && !shows_drain(now) &&
      change.kind != Change::Kind::resume)
    throw Violation("guarantee 3: we erase an admin's drain or reason");
  // A daemon only asks again for what an admin has asked for.
  if (change.kind == Change::Kind::reboot && now.reboot_requested &&
      parse_record(change.reason).value().cause == Cause::roll) {
    account.allowed = true;
    account.is_cancelled = false;
  }
}

void on_drain(State& state, int node, const Node& before) {
  Account& account = state.accounts.at(node);
  const auto request = stored_request(before);
  account.may_stay_drained = true;
  // Only the reason changes, as it would for an admin's DOWN.
  if (before.down && !before.reboot_issued && !std::exchange(account.may_stay_down, true))
    excuse(state, Race::lost_by_slurm);
  // Slurm alone would end it too.
  account.drained = before.next == NextState::none && !account.ends_down &&
                    !(request && request->next == NextState::down);
  account.ends_down = false;
  note_replaced_reason(state, node);
  note_overwriting(state, node);
}

void on_resume(State& state, int node, const Node& before) {
  Account& account = state.accounts.at(node);
  // The boot that follows is one that Slurm no longer expects.
  account.may_stay_down = account.may_stay_down || account.allowed || before.reboot_issued ||
                          state.machines.at(node).run != Run::up;
  account.owed = account.taken = account.drained = account.ends_down = false;
  const bool only_waits = stored_request(before) && before.hold.starts_with("shown:") &&
                          !was_held_in_reboot(before) && !before.has_reboot() && !before.down &&
                          !state.machines.at(node).gate_due && !is_being_written(state, node);
  if (only_waits) account.allowed = false;
  account.is_cancelled = account.allowed;
}

void on_crash(State& state, const std::array<Pooled<sim::NodeRecord>, 2>& lost) {
  for (const int node : both) {
    Account& account = state.accounts.at(node);
    const Account& saved = state.saved_accounts.at(node);
    const Node& now = *state.nodes.at(node);
    const Account before = account;
    account.owed = account.owed && (saved.owed || account.taken);
    // It has forgotten that a boot has served the reboot, and issues that again.
    const bool repeats =
        now.has_reboot() && !lost.at(node)->has_reboot() && state.machines.at(node).booted > 0;
    account.ends_down = account.ends_down && saved.ends_down && !repeats;
    account.drained = account.drained && saved.drained;
    account.allowed = account.allowed || now.has_reboot() || stored_request(now);
    // It no longer expects the boot that is under way.
    const bool forgets_boot = (lost.at(node)->reboot_issued && !now.reboot_issued) ||
                              (!state.has_slurmd(node) && lost.at(node)->hold != now.hold);
    account.may_stay_down = account.may_stay_down || forgets_boot;
    if (forgets_boot || before.owed != account.owed || before.ends_down != account.ends_down ||
        before.drained != account.drained || before.allowed != account.allowed)
      excuse(state, Race::lost_by_slurm);
    note_overwriting(state, node);
  }
}

void on_lost_reboot(State& state, int node) {
  state.is_troubled = true;
  if (std::exchange(state.accounts.at(node).owed, false)) excuse(state, Race::lost_by_slurm);
}

void on_timeout(State& state, int node) {
  if (!state.is_troubled)
    throw Violation("guarantee 4: ResumeTimeout passes with no fault to explain it");
  state.accounts.at(node).may_stay_down = true;
  drop_wishes(state, node, Race::lost_by_slurm);
}

void on_reset(State& state, int node) {
  Account& account = state.accounts.at(node);
  if (!account.allowed) throw Violation("guarantee 2: a reboot that nobody wants");
  if (account.is_cancelled) excuse(state, Race::late_cancel);
  // One that Slurm has yet to issue is another request.
  account.allowed = state.nodes.at(node)->reboot_requested;
  account.owed = account.is_cancelled = false;
}

// Slurm drains the node under whatever reason it has.
void on_refusal(State& state, int node, const Node& before) {
  if (before.drain || before.reason.empty() || before.reason == "resumed") return;
  Account& account = state.accounts.at(node);
  account.may_stay_drained = true;
  account.ends_down = false;
  // If that is a request's, nothing is left of the resume that had cancelled it.
  account.allowed = account.allowed || stored_request(*state.nodes.at(node));
  excuse(state, Race::lost_by_slurm);
}

void on_halt(const State& state) {
  if (state.has_started_job() && state.job_node == host)
    throw Violation("guarantee 1: the reset kills a job");
}

void on_power_off(State& state, int node) {
  // A client's own reboot resets no adapter.
  const bool is_cut = state.machines.at(node).run != Run::stopping && node == state.job_node;
  if (state.has_started_job() && (node == host || is_cut))
    throw Violation("guarantee 1: the reset kills a job");
  if (node == host && acts(state, Kind::guard))
    throw Violation("guarantee 1: the host goes off in a flash");
  // Slurm has drained it for a job that it refused, and the node alone knew that.
  const Node& now = *state.nodes.at(node);
  if (now.drain && (contains(now.reason, prolog_error) || contains(now.reason, "resumed"))) {
    state.accounts.at(node).may_stay_drained = true;
    excuse(state, Race::lost_by_slurm);
  }
  // Any boot serves a request.
  state.accounts.at(node).owed = state.accounts.at(node).taken = false;
}

void check(const State& state) {
  if (state.has_started_job() && (acts(state, Kind::guard) || acts(state, Kind::service)))
    throw Violation("guarantee 1: a job runs in a flash, or on a tray that is safe to pull");
  for (const auto& owner : state.owners) {
    const auto is_old = [&](const Machine& each) {
      return !each.is_dark() && each.booted <= owner.began;
    };
    if (owner.turn == Turn::rolled && std::ranges::any_of(state.machines, is_old))
      throw Violation("guarantee 2: a roll is called done, without its reboot");
  }
  if (acts(state, Kind::guard) && state.host_goes_down())
    throw Violation("guarantee 1: the host shuts down in a flash");
  if (std::ranges::all_of(state.owners, [](const Owner& owner) {
        return owner.kind == Kind::guard && owner.turn == Turn::acting;
      }))
    throw Violation("guarantee 1: two flashes overlap");
}

void check_drains(const State& state, std::array<bool, 2> is_idle) {
  const auto is_open = [&](int node) {
    return !state.nodes.at(node)->drained() && !state.nodes.at(node)->down;
  };
  if (!is_idle[host]) return;
  const Node& shown = *state.nodes[host];
  // Under a full queue, such a tray would never be empty.
  const bool waits = state.accounts[host].owed && stored_request(shown);
  const bool is_claimed = is_idle[client] && claimed_record(shown, shown.claims);
  if ((is_open(client) && (waits || is_claimed)) || (is_open(host) && is_claimed))
    throw Violation("guarantee 4: a claimed tray stays open to jobs");
  if (is_open(host) && state.host_goes_down())
    throw Violation("guarantee 1: a host stays open to jobs as it shuts down");
  // A job may take any time.
  if (state.has_started_job() && state.accounts[host].taken && shown.reboot_issued &&
      !state.machines[host].gate_due)
    throw Violation("guarantee 4: ResumeTimeout runs while a reboot waits for a job");
}

const char* unrest(const State& state) {
  if (std::ranges::any_of(state.owners,
                          [](const Owner& owner) { return owner.turn < Turn::rolled; }))
    return "guarantee 4: a command never ends";
  if (state.job != JobRun::none) return "guarantee 4: a job waits";
  const char* found = unrest_of(state, host);
  return found != nullptr ? found : unrest_of(state, client);
}

}  // namespace sharedio::model::judge
