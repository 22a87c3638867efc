// Slurm is the authority on whether a reboot is wanted. This file keeps our phase in line with it.
#include <algorithm>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

// The gate has run, and the reboot is still Slurm's.
bool is_at_gate(Phase phase) { return phase == Phase::looking || phase == Phase::committing; }

// Somebody has lifted the drain that holds this request. 0.1.0 noted no drain in the Comment.
bool is_lifted(const Node& self, const Record& request) {
  const auto lifted = lifted_record(self);
  return lifted ? lifted->claim == request.claim && lifted->cause == Cause::request
                : request.claim.empty() && !self.drained();
}

void take_from_gate(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  const Node& self = facts.self;
  Request& request = memory.request;
  if (request.phase == Phase::resetting) return;
  // This is the reboot that we asked for, and it has happened or has been cancelled since.
  if (stored_request(self) && !stored && repeats_request(self)) return;
  const bool erased = may_be_erased(self, facts.settings, memory.gate_time, facts.now.wall);
  if (!self.boot_awaited() && !erased) return;

  const bool joins = request.phase != Phase::offering && !request.record.claim.empty() &&
                     (erased || !is_lifted(self, request.record));
  if (!joins) request = {.record = stored.value_or(request_from(self)), .began = request.began};
  update_request(self, stored, request.record);
  if (request.record.claim.empty()) request.record.claim = new_name(facts, memory, "request");
  // Also after a timeout or a crash, when the node no longer shows that an admin has asked.
  if (!self.powering_up && request.phase != Phase::asked && !repeats_request(self))
    request.record.job = 0;
  if (request.began == WallTime{}) request.began = facts.now.wall;
  request.phase = self.boot_awaited() ? Phase::looking : Phase::handing_back;
  request.entered = facts.now.uptime;
  request.stored = memory.gate_time;
  request.saved = false;
  request.record.stage = Stage::waiting;
}

// The gate's call is on its way. If slurmd is dead it never comes, and this stands in for it.
void stand_in_for_gate(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  // On a node that no other depends on, or on the controller, the gate does the reboot itself.
  const bool gate_is_elsewhere =
      facts.settings.reboot_from_controller || facts.settings.power_actions;
  if (gate_is_elsewhere || facts.rules.dependants().empty()) return;
  memory.gate_time = facts.self.reason_time;
  take_from_gate(facts, memory, stored);
}

Phase phase_of(Stage stage) {
  constexpr std::array phases{Phase::waiting, Phase::asked, Phase::resetting, Phase::failed};
  return phases.at(static_cast<std::size_t>(stage));
}

// So that neither a crash of the controller nor a gate that is still at work brings the request
// back.
void note_end(Memory& memory, const std::string& id, WallTime now) {
  if (id.empty() || find_claim(memory.claims, id) != nullptr) return;
  memory.claims = merged(std::move(memory.claims), {moved({.id = id}, ClaimStage::ended, now)});
}

void adopt(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  Request& request = memory.request;
  const Node& self = facts.self;
  // It was cancelled before we knew of it.
  if (const auto lifted = lifted_record(self); lifted && lifted->cause == Cause::request) {
    note_end(memory, lifted->claim, facts.now.wall);
  }
  const bool fires_when_empty = self.reboot_requested && (self.drained() || facts.rules.backfill);
  if (stored) {
    request = {.phase = phase_of(stored->stage), .record = *stored, .began = self.reason_time};
    request.started = request.phase == Phase::resetting;
    request.stored = self.reason_time;
  } else if (fires_when_empty && !facts.rules.dependants().empty() && !stored_request(self)) {
    request = {.phase = Phase::pending, .began = self.reason_time};
  } else if (own_reservation(facts, memory) != nullptr && !memory.cancelled) {
    request = {.phase = Phase::reserved,
               .record = {.cause = Cause::request, .claim = new_name(facts, memory, "request")},
               .began = facts.now.wall,
               .saved = true};
  }
}

// Slurm waits for a boot, and its ResumeTimeout clock runs.
void follow_issued(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  const Node& self = facts.self;
  Request& request = memory.request;
  if (is_at_gate(request.phase)) {
    // A seal needs its time to be saved, however short the timeout.
    const Duration patience =
        std::max<Duration>(facts.settings.resume_timeout / 3,
                           request.phase == Phase::committing ? 2 * state_save_delay : 0s);
    // What is left of ResumeTimeout may be too little to boot in. Asking again restarts it.
    if (facts.now.uptime - request.entered > patience && self.reboot_issued && !self.invalid)
      request.phase = Phase::handing_back;
    return;
  }
  if (request.phase == Phase::handing_back) return;
  if (self.reboot_issued) {
    // On an INVAL host, this is still the reboot that has failed.
    if (!self.invalid || request.phase != Phase::failed) stand_in_for_gate(facts, memory, stored);
  } else if (!stored) {
    request.phase = Phase::handing_back;
  }
}

// Whether the open host may be the work of ResumeTimeout, and not of an admin.
bool may_be_timeout(const Facts& facts, const Memory& memory) {
  const Request& request = memory.request;
  const SlurmSettings& settings = facts.settings;
  const WallTime now = facts.now.wall;
  if (request.clock_runs) return true;
  // The reboot that the gate announced has not been taken back.
  if (is_at_gate(request.phase) ||
      (request.phase == Phase::handing_back && request.stored <= memory.gate_time)) {
    return may_have_timed_out(settings, memory.gate_time, now);
  }
  // Or a crash has undone that, or Slurm has had another.
  const bool is_undone = request.stored <= memory.gate_time + state_save_delay &&
                         settings.controller_started >= request.stored &&
                         now >= memory.gate_time + settings.resume_timeout;
  return (is_undone || was_held_in_reboot(facts.self)) &&
         may_have_timed_out(settings, request.stored, now);
}

// For a request that the host no longer shows: whether somebody has taken it off.
bool is_taken_off(const Facts& facts, const Memory& memory) {
  const Node& self = facts.self;
  const Request& request = memory.request;
  if (is_lifted(self, request.record)) return true;
  // A gate on the controller may have stored it anew, under another name.
  if (const auto other = is_stored(request.phase) ? lifted_record(self) : std::nullopt;
      other && other->cause == Cause::request && !is_ended(memory.claims, other->claim) &&
      is_from_this_boot(*other, facts, memory)) {
    return true;
  }
  // Nothing notes a request that has only just passed the gate, or that `purge` has removed.
  const WallTime last_seen = is_at_gate(request.phase) ? memory.gate_time : request.stored;
  return request.phase != Phase::handing_back && !self.drained() && !self.down &&
         !self.reboot_requested && facts.settings.controller_started < last_seen;
}

// From the gate to the reset. Only an admin ends a request here. If it is gone in any other way, we
// write it again.
void follow_request(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  const Node& self = facts.self;
  Request& request = memory.request;
  update_request(self, stored, request.record);
  if (self.boot_awaited()) return follow_issued(facts, memory, stored);

  if (stored && !self.reboot_requested) request.stored = facts.now.wall;
  const bool has_failed = request.record.stage == Stage::failed;
  const bool was_asked = stored && stored->stage == Stage::asked && !self.reboot_requested;
  if (was_asked && stored->claim.empty() && !self.down) {
    // `cancel_reboot` leaves the drain of a reboot with a next state, which 0.1.0 asked for.
    end_request(memory, facts.now.wall);
  } else if (was_asked || (reboot_timed_out(self) && !self.invalid && !self.reboot_requested)) {
    request.phase = Phase::handing_back;
  } else if (stored && (request.phase != Phase::handing_back || !has_failed ||
                        stored->stage == Stage::failed)) {
    request.phase = phase_of(stored->stage);
    request.record.stage = stored->stage;
    if (stored->stage == Stage::failed && !stored->text.empty()) request.record.text = stored->text;
    request.clock_runs = false;
  } else if (!stored && is_taken_off(facts, memory) && !may_be_timeout(facts, memory)) {
    end_request(memory, facts.now.wall);
  } else {
    request.phase = self.reboot_requested && !has_failed ? Phase::pending : Phase::handing_back;
  }
}

// The gate on the controller leaves a request to the host's daemon once Slurm has saved it, or that
// daemon has carried on.
void see_saved(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  const Node& self = facts.self;
  Request& request = memory.request;
  if (request.saved) return;
  const bool waits = stored && !self.reboot_requested && !self.reboot_issued;
  // The daemon has drained the host by a reading from before our write.
  const auto own = record_of(self);
  const bool overwritten =
      own && !stored && own->cause != Cause::request && own->cause != Cause::released;
  if (facts.settings.controller_started < request.stored && !overwritten) {
    request.saved = !waits || facts.now.wall >= request.stored + state_save_delay;
  } else if (waits || self.reboot_requested || is_lifted(self, request.record)) {
    request.saved = true;
  } else {
    update_request(self, stored, request.record);
    request.phase = Phase::handing_back;
  }
}

// Slurm holds the reboot until the host's own jobs have ended.
void follow_pending(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  const Node& self = facts.self;
  if ((self.reboot_issued && memory.registered) ||
      (reboot_timed_out(self) && !self.reboot_requested)) {
    stand_in_for_gate(facts, memory, stored);
  }
  if (memory.request.phase != Phase::pending || self.reboot_requested || self.boot_awaited())
    return;
  // The gate on the controller may have handed it back.
  if (stored) return adopt(facts, memory, stored);
  end_request(memory, facts.now.wall);
}

// The controller saves its state up to 5 s late. Until our reservation has been seen to outlast
// that, its absence after a restart of the controller is no cancel.
void follow_reservation(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  Request& request = memory.request;
  if (stored) return adopt(facts, memory, stored);
  if (own_reservation(facts, memory) != nullptr) {
    request.saved = request.saved || facts.now.wall >= request.stored + state_save_delay;
    return;
  }
  const bool expired =
      request.reserved_from != WallTime{} && request.reserved_from < facts.now.wall;
  const bool never_made = facts.self.reboot_issued || request.no_backfill;
  const bool lost = !request.saved && facts.settings.controller_started >= request.stored;
  if (facts.view.reservations && !expired && !never_made && !lost)
    end_request(memory, facts.now.wall);
}

// A gate on the controller may still wait for Slurm when the next reboot starts another.
bool is_other_gates(const Facts& facts, const Memory& memory) {
  const Claim own = own_claim(memory);
  return facts.rules.on_controller && std::ranges::any_of(memory.claims, [&](const Claim& claim) {
           return claim.kind == ClaimKind::reboot && claim.sealed() && !claim.local &&
                  claim.at > memory.gate_time && (!own.sealed() || claim.id < own.id);
         });
}

// `sharedio cancel` ends a request's claim. That of 0.1.0 leaves a mark in the reason instead. Once
// a host's reset has begun, only the end of its seal counts.
bool is_cancelled(const Facts& facts, const Memory& memory) {
  const Request& request = memory.request;
  if (request.phase == Phase::resetting && !facts.rules.dependants().empty()) return false;
  const auto own = record_of(facts.self);
  return is_ended(memory.claims, request.record.claim) ||
         (own && own->cause == Cause::released && own->forget && own->port.empty() &&
          (!facts.self.boot_awaited() || facts.self.invalid) && !facts.self.reboot_requested);
}

}  // namespace

bool is_from_this_boot(const Record& request, const Facts& facts, const Memory& memory) {
  const std::string boot = memory.heard_boot.value_or(memory.boot);
  if (!boot.empty() && !request.boot.empty()) return request.boot == boot;
  // A gate on the controller has written it, and could not ask the host for its boot.
  const Node& self = facts.self;
  const WallTime booted = facts.rules.on_controller ? self.boot_time : facts.now.booted();
  if (request.since != WallTime{}) return request.since >= booted;
  return boot.empty() || (self.reason_time >= booted && !self.reason.ends_with("reboot complete"));
}

void end_request(Memory& memory, WallTime now) {
  const Request& request = memory.request;
  memory.cancelled =
      !request.started && (request.phase != Phase::offering || request.record.boot == memory.boot);
  note_end(memory, request.record.claim, now);
  memory.request = {};
}

void follow_slurm(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  auto stored = stored_request(facts.self);
  if (stored &&
      (!is_from_this_boot(*stored, facts, memory) || is_ended(memory.claims, stored->claim))) {
    stored.reset();
  }
  if (request.phase != Phase::none && is_cancelled(facts, memory))
    end_request(memory, facts.now.wall);
  if (std::exchange(memory.gate_called, false)) take_from_gate(facts, memory, stored);
  const Peer* host = facts.peer(facts.rules.node);
  const bool is_served =
      facts.rules.on_controller && (facts.self.boot_time > memory.gate_time ||
                                    (host != nullptr && host->booted > memory.gate_time));
  if (is_served || is_other_gates(facts, memory)) return end_request(memory, facts.now.wall);

  if (facts.rules.on_controller && !is_at_gate(request.phase) &&
      request.phase != Phase::handing_back) {
    if (request.phase == Phase::waiting || request.phase == Phase::failed)
      see_saved(facts, memory, stored);
    return;
  }

  switch (request.phase) {
    case Phase::none:
      return adopt(facts, memory, stored);
    case Phase::pending:
      return follow_pending(facts, memory, stored);
    case Phase::reserved:
      return follow_reservation(facts, memory, stored);
    case Phase::offering:
      // While we were dead, the gate has handed back an admin's request.
      if (stored && stored->job == 0) adopt(facts, memory, stored);
      return;
    case Phase::resetting:
      return;
    default:
      follow_request(facts, memory, stored);
      if (request.phase == Phase::none && !facts.rules.on_controller)
        adopt(facts, memory, std::nullopt);
  }
}

}  // namespace sharedio
