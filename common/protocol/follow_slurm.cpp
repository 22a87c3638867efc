// Slurm is the authority on whether a reboot is wanted. This file says which phase that makes ours.
#include <algorithm>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

using Stored = std::optional<Record>;  // The request in the node's record, if it is still to come.

Stored live_request(const Facts& facts, const Memory& memory) {
  Stored stored = stored_request(facts.self);
  const bool is_live = stored && is_from_this_boot(*stored, facts, memory) &&
                       !is_ended(memory.claims, stored->claim);
  return is_live ? stored : std::nullopt;
}

// The gate's call is on its way. If slurmd is dead it never comes, and this stands in for it.
Phase stand_in_for_gate(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  const Request& request = memory.request;
  // On a node that no other depends on, the gate does the reboot itself. If it has had to refuse an
  // INVAL one, Slurm has kept the reboot, and calls no gate again.
  if (facts.rules.dependants().empty() && !(self.invalid && request.phase == Phase::waiting))
    return request.phase;
  // So does one on the controller, unless it has died there, or a crash has undone its work.
  const bool gate_is_elsewhere =
      facts.settings.reboot_from_controller || facts.settings.power_actions;
  const Duration patience =
      std::max<Duration>(facts.settings.resume_timeout / 2, 2 * state_save_delay);
  if (gate_is_elsewhere && (self.invalid || has_reboot_seal(memory.claims) ||
                            facts.now.wall <= self.reason_time + patience))
    return request.phase;
  // Our writes have moved the reason's time, and a crash may have brought back an earlier clock.
  const WallTime known = std::max(
      request.stored, request.phase == Phase::pending ? self.reason_time : memory.gate_time);
  memory.gate_time = std::min(self.reason_time, known);
  const Phase phase = take_from_gate(facts, memory);
  return gate_is_elsewhere && phase == Phase::looking ? Phase::handing_back : phase;
}

Phase adopt(const Facts& facts, Memory& memory, const Stored& stored) {
  Request& request = memory.request;
  const Node& self = facts.self;
  // It was cancelled before we knew of it.
  if (const auto lifted = lifted_request(self)) note_end(memory, lifted->claim, facts.now.wall);
  if (stored) {
    request = {.record = *stored, .began = self.reason_time, .stored = facts.read_from};
    request.started = stored->stage == Stage::resetting;
    request.clock_runs = self.reboot_issued && !was_held_in_reboot(self);
    if (self.reboot_issued) request.stored = std::min(request.stored, self.reason_time);
    return phase_of(stored->stage);
  }
  const bool fires_when_empty = self.reboot_requested && (self.drained() || facts.rules.backfill);
  if (fires_when_empty && !facts.rules.dependants().empty() && !stored_request(self)) {
    request = {.began = self.reason_time};
    return Phase::pending;
  }
  if (own_reservation(facts, memory) == nullptr || memory.cancelled) return Phase::none;
  request = {.record = {.cause = Cause::request, .claim = new_name(facts, memory, "request")},
             .began = facts.now.wall,
             .saved = true};
  return Phase::reserved;
}

// Slurm waits for a boot, and its ResumeTimeout clock runs.
Phase follow_issued(const Facts& facts, Memory& memory, const Stored& stored) {
  const Node& self = facts.self;
  const Phase phase = memory.request.phase;
  if (is_at_gate(phase)) {
    // A seal needs its time to be saved, however short the timeout.
    const Duration patience = std::max<Duration>(
        facts.settings.resume_timeout / 3, phase == Phase::committing ? 2 * state_save_delay : 0s);
    // What is left of ResumeTimeout may be too little to boot in. Asking again restarts it.
    const bool is_late = facts.now.uptime - memory.request.entered > patience;
    // Nothing restarts that of a job's reboot, but a record makes its timeout ours to undo.
    const bool is_overdue =
        self.powering_up && !stored && phase == Phase::committing &&
        facts.now.wall > memory.gate_time + std::max<Duration>(facts.settings.resume_timeout / 3,
                                                               state_save_delay + 3s);
    return (is_late && self.reboot_issued && !self.invalid) || is_overdue ? Phase::handing_back
                                                                          : phase;
  }
  if (phase == Phase::handing_back) return phase;
  if (!self.reboot_issued) return stored ? phase : Phase::handing_back;
  // On an INVAL host, this is still the reboot that has failed.
  return self.invalid && phase == Phase::failed ? phase : stand_in_for_gate(facts, memory);
}

// For a request that the host no longer shows: whether an admin has taken it off, and neither a
// crash of the controller nor ResumeTimeout.
bool is_taken_off(const Facts& facts, const Memory& memory) {
  const Node& self = facts.self;
  const Request& request = memory.request;
  // The timeout of a job's reboot, or of a wake-up, takes the drain too. 22.05 erases its reason at
  // the next wake-up.
  if (self.reboot_issued || self.reason == "ResumeTimeout reached" ||
      (self.down && self.reason.empty()))
    return false;
  const SlurmSettings& settings = facts.settings;
  const WallTime now = facts.now.wall;
  const bool may_be_timeout = may_have_timed_out(settings, request.stored, now);
  // An admin may have drained it again since.
  if (const auto lifted = record_of(self) ? stored_request(self) : lifted_request(self)) {
    // The clock of a job's reboot does not outlive a restart of the controller.
    if (lifted->cycled && !settings.power_saving && settings.return_to_service == 2 &&
        now >= memory.gate_time + settings.resume_timeout)
      return false;
    // Each gate gives the request a name of its own, and a crash of the controller can bring an
    // earlier one back. So any name counts that had not ended when ours was taken, or last seen.
    const std::string& name = request.record.claim;
    const Claim* end = find_claim(memory.claims, lifted->claim);
    const WallTime seen = std::max(request.stored, memory.gate_time + 1s);
    const bool had_ended = end != nullptr && (end->at < seen || end->at <= taken_at(name));
    const bool was_live =
        !had_ended && !self.powering_up && is_from_this_boot(*lifted, facts, memory);
    if (lifted->claim == name || was_live) {
      const bool had_clock = shows_clock(self) || (lifted->claim == name && request.clock_runs) ||
                             (lifted->claim < name && now >= seen + settings.resume_timeout / 2);
      return !(had_clock && may_be_timeout);
    }
  }
  // A command leaves a request on top, so it has found the node open, and has replaced our note.
  const auto own = record_of(self);
  const bool was_open = !self.drained() || (own && is_commands(own->cause) && !own->claim.empty() &&
                                            is_stored(request.phase) && !may_be_timeout);
  // Nothing notes a request that has only just passed the gate, that 0.1.0 has stored, or that
  // `purge` has removed.
  return request.phase != Phase::handing_back && was_open && !self.down && !self.reboot_requested &&
         !self.powering_up && facts.settings.controller_started < request.stored &&
         !(is_at_gate(request.phase) && may_be_timeout) &&
         !self.reason.ends_with("reboot timed out");
}

// Slurm holds the reboot until the host's own jobs have ended.
Phase follow_pending(const Facts& facts, Memory& memory, const Stored& stored) {
  const Node& self = facts.self;
  if ((self.reboot_issued && memory.registered) ||
      (reboot_timed_out(self) && !self.reboot_requested)) {
    if (const Phase phase = stand_in_for_gate(facts, memory); phase != Phase::pending) return phase;
  }
  // The gate on the controller may have handed it back.
  if (stored) return adopt(facts, memory, stored);
  return self.reboot_requested || self.boot_awaited() ? Phase::pending : Phase::none;
}

// The controller saves its state up to 5 s late. Until our reservation has been seen to outlast
// that, its absence after a restart of the controller is no cancel.
Phase follow_reservation(const Facts& facts, Memory& memory, const Stored& stored) {
  Request& request = memory.request;
  if (stored) return adopt(facts, memory, stored);
  if (own_reservation(facts, memory) != nullptr) {
    request.saved = request.saved || facts.now.wall >= request.stored + state_save_delay;
    return Phase::reserved;
  }
  const bool expired =
      request.reserved_from != WallTime{} && request.reserved_from < facts.now.wall;
  const bool never_made = facts.self.reboot_issued || request.no_backfill;
  const bool lost = !request.saved && facts.settings.controller_started >= request.stored;
  return facts.view.reservations && !expired && !never_made && !lost ? Phase::none
                                                                     : Phase::reserved;
}

Phase follow_as_daemon(const Facts& facts, Memory& memory) {
  const Stored stored = live_request(facts, memory);
  switch (memory.request.phase) {
    case Phase::none:
    case Phase::resetting:
      return memory.request.phase;
    case Phase::pending:
      return follow_pending(facts, memory, stored);
    case Phase::reserved:
      return follow_reservation(facts, memory, stored);
    case Phase::offering:
      // While we were dead, the gate has handed back an admin's request.
      return stored && stored->job == 0 ? adopt(facts, memory, stored) : Phase::offering;
    default:
      return follow_request(facts, memory);
  }
}

// `sharedio cancel` ends a request's claim. That of 0.1.0 leaves a mark in the reason instead,
// which says nothing of a reboot that Slurm has issued since. Once a host's reset has begun, only
// the end of its seal counts.
bool is_cancelled(const Facts& facts, const Memory& memory) {
  const Request& request = memory.request;
  if (request.phase == Phase::resetting && !facts.rules.dependants().empty()) return false;
  const auto own = record_of(facts.self);
  return is_ended(memory.claims, request.record.claim) ||
         (own && own->cause == Cause::released && own->forget && own->port.empty() &&
          (!facts.self.boot_awaited() || facts.self.invalid) && !facts.self.reboot_requested &&
          facts.self.reason == without_reboot_marks(facts.self.reason));
}

}  // namespace

bool is_from_this_boot(const Record& request, const Facts& facts, const Memory& memory) {
  const std::string boot = memory.heard_boot.value_or(memory.boot);
  if (!boot.empty() && !request.boot.empty()) return request.boot == boot;
  // A gate on the controller could not ask the host for its boot: this one, or the one that wrote.
  const Node& self = facts.self;
  const WallTime booted = facts.rules.on_controller ? self.boot_time : facts.now.booted();
  if (request.since != WallTime{}) return request.since >= booted;
  if (const auto taken = taken_at(request.claim)) return *taken >= booted;
  return boot.empty() || (self.reason_time >= booted && !self.reason.ends_with("reboot complete"));
}

Phase take_from_gate(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  Request& request = memory.request;
  const Phase phase = request.phase;
  const Stored stored = live_request(facts, memory);
  if (phase == Phase::resetting) return phase;
  // This is the reboot that we asked for, and it has happened or has been cancelled since.
  if (stored_request(self) && !stored && repeats_request(self) &&
      facts.settings.controller_started < memory.gate_time)
    return phase;
  if (is_resumed_since(self, facts.settings, memory.gate_time, facts.now.wall)) return phase;
  const bool erased = may_be_erased(self, stored, facts.settings, memory.gate_time, facts.now.wall);
  if (!self.boot_awaited() &&
      (!erased || is_withdrawn_since(self, memory.claims, facts.settings, memory.gate_time)))
    return phase;

  const auto lifted = lifted_request(self);
  if (lifted)
    note_end(memory, lifted->claim, memory.gate_time);  // It was resumed before this call.
  const bool joins = phase != Phase::offering && !request.record.claim.empty() &&
                     (erased || !lifted || lifted->claim != request.record.claim);
  const std::string known_reason = request.record.earlier.reason;
  if (!joins) {
    request = {.phase = phase,
               .record = stored.value_or(request_from(self)),
               .began = request.began,
               .no_backfill = phase == Phase::pending && request.no_backfill};
  }
  // A job's request lapses with its job, so one that an admin has a part in must not pass for that.
  const bool is_jobs_call = self.powering_up && self.next == NextState::none &&
                            facts.settings.controller_started < memory.gate_time;
  request.is_power_up = self.powering_up;
  request.for_job = is_jobs_call && ((!joins && !stored) || request.record.job != 0);
  update_request(self, stored, request.record);
  // Slurm sets a node DOWN as it issues the reboot, and keeps no trace of an earlier DOWN but its
  // reason. So a host must take no job if its reason is one that we have not seen it work under.
  const std::string& reason = request.record.earlier.reason;
  request.no_backfill |= is_admins_reason(reason) && reason != known_reason;
  if (!is_jobs_call && phase != Phase::asked && !repeats_request(self)) request.record.job = 0;
  // A note with this name proves that the reboot of this very call has been taken back. A gate that
  // has found us silent may be about to write one.
  if (!joins || stored || lifted || !is_stored(phase))
    request.record.claim = request_name(facts.now.wall, new_name(facts, memory, "request"));
  request.record.stage = Stage::waiting;
  if (request.began == WallTime{}) request.began = facts.now.wall;
  request.entered = facts.now.uptime;
  request.stored = memory.gate_time;
  request.saved = false;
  return self.boot_awaited() ? Phase::looking : Phase::handing_back;
}

Phase follow_request(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  Request& request = memory.request;
  const Stored stored = live_request(facts, memory);
  update_request(self, stored, request.record);
  if (stored && is_stored(request.phase)) request.record.claim = stored->claim;
  request.for_job = request.for_job && !self.reboot_requested && self.next == NextState::none;
  if (!stored && is_taken_off(facts, memory)) return Phase::none;
  const bool is_timed = self.reboot_issued || reboot_timed_out(self);
  if (stored)
    request.clock_runs =
        stored->claim == request.record.claim && is_timed && !was_held_in_reboot(self);
  if (self.boot_awaited()) return follow_issued(facts, memory, stored);
  request.is_power_up = false;
  if (!stored) return Phase::handing_back;

  if ((!self.reboot_requested || request.phase == Phase::handing_back) && !is_timed)
    request.stored = facts.read_from;
  if (!self.reboot_requested) {
    // `cancel_reboot` leaves the drain of a reboot with a next state, which 0.1.0 asked for.
    if (stored->stage == Stage::asked && stored->claim.empty() && !self.down) return Phase::none;
    if (stored->stage == Stage::asked || (reboot_timed_out(self) && !self.invalid))
      return Phase::handing_back;
  }
  const bool has_failed = request.record.stage == Stage::failed;
  if (request.phase == Phase::handing_back && has_failed && stored->stage != Stage::failed)
    return Phase::handing_back;
  request.record.claim = stored->claim;
  request.record.stage = stored->stage;
  request.record.cycled = request.record.cycled && self.down;
  if (stored->stage == Stage::failed && !stored->text.empty()) request.record.text = stored->text;
  return phase_of(stored->stage);
}

void follow_slurm(const Facts& facts, Memory& memory) {
  if (is_cancelled(facts, memory)) enter(memory, Phase::none, facts.now);
  if (std::exchange(memory.gate_called, false))
    enter(memory, take_from_gate(facts, memory), facts.now);
  if (facts.rules.on_controller) return enter(memory, follow_as_gate(facts, memory), facts.now);
  enter(memory, follow_as_daemon(facts, memory), facts.now);
  if (memory.request.phase == Phase::none)
    enter(memory, adopt(facts, memory, live_request(facts, memory)), facts.now);
}

}  // namespace sharedio
