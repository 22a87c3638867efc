// Slurm is the authority on whether a reboot is wanted. This file keeps our phase in line with it.
#include <algorithm>

#include "common/core/drain.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

bool is_in_record(Phase phase) {
  return phase == Phase::waiting || phase == Phase::asked || phase == Phase::failed;
}

// What we stored is gone because the controller crashed before saving it.
bool lost_in_crash(const Facts& facts, const Request& request) {
  return !request.saved && facts.settings.controller_started >= request.stored;
}

void begin_looking(const Facts& facts, Request& request) {
  request.phase = Phase::looking;
  request.entered = facts.now.uptime;
  request.stored = facts.now.wall;
  request.record.stage = Stage::waiting;
}

void take_from_gate(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  const Node& self = facts.self;
  Request& request = memory.request;
  if (request.phase == Phase::resetting) return;
  // The record is about to be stored anew, or already was, by a gate that took us for dead.
  request.saved = false;
  // The controller lost the news of our boot, and repeats a reboot that has happened.
  const auto old = stored_request(self);
  if (old && !stored && repeats_request(self)) return;

  const bool lost = may_be_erased(self, facts.settings, memory.gate_time, facts.now.wall) &&
                    !facts.rules.on_controller;
  if (!self.boot_awaited() && !reboot_timed_out(self) && !lost) return;

  const bool drain_is_ours =
      is_in_record(request.phase) && self.drain && !self.asap_drain && !self.powering_up;
  if (stored) {
    request.record = *stored;
  } else if (old) {
    // That one has been served, and what counts is what it would have left.
    request.record = {.earlier = old->earlier,
                      .next = outage_in(*old) ? NextState::none : self.next};
    if (old->next != NextState::none) request.record.earlier.drain = false;
  } else if (drain_is_ours &&
             (request.phase == Phase::asked || (lost && !reboot_timed_out(self)))) {
    adopt_admins_drain(self, request.record);
  } else if (drain_is_ours) {
    adopt_reason(without_reboot_marks(self.reason), request.record);
  } else {
    request = {.record = request_from(self), .began = request.began};
  }
  join_request(self, request.record);
  // Also after a timeout or a crash, when the node no longer shows that an admin has asked.
  if (!self.powering_up && request.record.stage != Stage::asked) request.record.job = 0;
  if (request.began == WallTime{}) request.began = facts.now.wall;
  begin_looking(facts, request);
  if (!self.boot_awaited()) request.phase = Phase::handing_back;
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
  switch (stage) {
    case Stage::waiting:
      return Phase::waiting;
    case Stage::asked:
      return Phase::asked;
    case Stage::resetting:
      return Phase::resetting;
    case Stage::failed:
      return Phase::failed;
  }
  return Phase::waiting;
}

void adopt(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  Request& request = memory.request;
  const Node& self = facts.self;
  const bool fires_when_empty = self.reboot_requested && (self.drained() || facts.rules.backfill);
  // From 24.11 the drain for a job that we refuse can revive the text of a cancelled request.
  const bool revived = memory.cancelled && memory.refused > self.reason_time;
  if (stored && !revived) {
    request = {.phase = phase_of(stored->stage), .record = *stored, .began = self.reason_time};
    request.stored = self.reason_time;
    request.started = request.phase == Phase::resetting;
  } else if (fires_when_empty && !facts.rules.dependants().empty() && !stored_request(self)) {
    request = {.phase = Phase::pending, .began = self.reason_time};
  } else if (own_reservation(facts, memory) != nullptr && !memory.cancelled) {
    request = {.phase = Phase::reserved,
               .record = {.cause = Cause::request},
               .began = facts.now.wall,
               .saved = true};
  }
}

// In these phases the ResumeTimeout clock runs.
void follow_issued(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  const Node& self = facts.self;
  Request& request = memory.request;
  notice_changes(self, stored, request.record);
  const auto own = record_of(self);
  const bool is_out =
      (self.down || self.drained()) && !self.reboot_requested && !(own && own->forget);
  // A seal needs its time to be saved, however short the timeout.
  const Duration patience =
      std::max<Duration>(facts.settings.resume_timeout / 3,
                         request.phase == Phase::committing ? 2 * state_save_delay : 0s);
  const bool late = facts.now.uptime - request.entered > patience;
  if (self.boot_awaited()) {
    // What is left of ResumeTimeout may be too little to boot in. Asking again restarts it.
    if (late && self.reboot_issued && !self.invalid) request.phase = Phase::handing_back;
    if (self.invalid && own && own->forget) end_request(memory);
  } else if (stored && !self.down && (stored->stage != Stage::asked || self.reboot_requested)) {
    request.phase = phase_of(stored->stage);
  } else if (self.reboot_requested) {
    request.phase = Phase::pending;
  } else if (is_out || lost_in_crash(facts, request) ||
             may_have_timed_out(facts.settings, memory.gate_time, facts.now.wall)) {
    // Only a resume cancels. This is a timeout or a crash, whatever the reason says by now.
    request.phase = Phase::handing_back;
  } else {
    end_request(memory);
  }
}

void follow_record(const Facts& facts, Memory& memory, const std::optional<Record>& stored) {
  const Node& self = facts.self;
  Request& request = memory.request;
  if (stored) {
    request.record = *stored;
    const WallTime written = std::max(request.stored, self.reason_time);
    request.saved = request.saved || facts.now.wall >= written + state_save_delay;
  }
  // An INVAL host stays DOWN when it hands back, and must not do that for ever.
  const bool hides_timeout = stored && self.down && was_issued(*record_of(self)) &&
                             (!self.invalid || stored->stage == Stage::asked);
  if (self.reboot_issued) {
    // On an INVAL host, this is still the reboot that has failed.
    if (!self.invalid || request.phase != Phase::failed) stand_in_for_gate(facts, memory, stored);
  } else if (reboot_timed_out(self) || hides_timeout) {
    request.phase = Phase::handing_back;
  } else if (stored) {
    // Slurm sets the reason and the flag together, so only `cancel_reboot` parts them.
    if (stored->stage == Stage::asked && !self.reboot_requested) return end_request(memory);
    request.phase = phase_of(stored->stage);
    request.clock_runs = self.powering_up;
  } else if (self.reboot_requested && self.asap_drain && !lost_in_crash(facts, request)) {
    // That request found no drain, so an admin had cancelled ours.
    request = {.phase = Phase::pending, .began = self.reason_time};
  } else if (self.reboot_requested && self.drained() && request.phase == Phase::waiting) {
    // The gate will join the two requests.
    if (!record_of(self)) adopt_reason(request_from(self).earlier.reason, request.record);
  } else if (lost_in_crash(facts, request) || request.clock_runs) {
    notice_changes(self, stored, request.record);
    request.phase = self.reboot_requested ? Phase::pending : Phase::handing_back;
  } else if (const auto own = record_of(self);
             own && (is_outage(own->cause) || own->cause == Cause::released ||
                     (facts.rules.on_controller && own->cause != Cause::request))) {
    request.record.earlier = own->earlier;
    spare_drain(request.record);
    notice_changes(self, stored, request.record);
    request.phase = Phase::handing_back;
  } else if (self.drained() && !own) {
    if (shows_why_invalid(self)) {
      adopt_reason(self.reason, request.record);
    } else {
      adopt_admins_drain(self, request.record);
    }
    // A pending reboot would erase that drain on its return, so it is asked for anew.
    request.phase = request.phase == Phase::failed ? Phase::failed : Phase::handing_back;
  } else {
    end_request(memory);
  }
}

void follow_reservation(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  if (own_reservation(facts, memory) != nullptr) {
    request.saved = request.saved || facts.now.wall >= request.stored + state_save_delay;
    return;
  }
  const bool expired =
      request.reserved_from != WallTime{} && request.reserved_from < facts.now.wall;
  const bool never_made = facts.self.reboot_issued || request.no_backfill;
  if (facts.view.reservations && !expired && !never_made && !lost_in_crash(facts, request))
    end_request(memory);
}

// A gate on the controller may still wait for Slurm when the next reboot starts another.
bool is_other_gates(const Facts& facts, const Memory& memory) {
  const Claim own = own_claim(memory);
  return facts.rules.on_controller && std::ranges::any_of(memory.claims, [&](const Claim& claim) {
           return claim.kind == ClaimKind::reboot && claim.sealed() && !claim.local &&
                  claim.at > memory.gate_time && (!own.sealed() || claim.id < own.id);
         });
}

}  // namespace

bool is_from_this_boot(const Record& request, const Facts& facts, const Memory& memory) {
  const std::string boot = memory.heard_boot.value_or(memory.boot);
  if (boot.empty()) return true;
  if (!request.boot.empty()) return request.boot == boot;
  if (facts.rules.on_controller) return true;
  // A gate on the controller has written it, and could not ask us.
  const Node& self = facts.self;
  return self.reason_time >= facts.now.booted() && !self.reason.ends_with("reboot complete");
}

void end_request(Memory& memory) {
  const Request& request = memory.request;
  memory.cancelled =
      !request.started && (request.phase != Phase::offering || request.record.boot == memory.boot);
  memory.request = {};
}

void follow_slurm(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  Request& request = memory.request;
  auto stored = stored_request(self);
  if (stored && !is_from_this_boot(*stored, facts, memory)) stored.reset();

  if (std::exchange(memory.gate_called, false)) take_from_gate(facts, memory, stored);

  if (is_other_gates(facts, memory)) return end_request(memory);

  const auto own = record_of(self);
  const bool withdrawn = own && own->cause == Cause::released && !self.boot_awaited();
  switch (request.phase) {
    case Phase::none:
      return adopt(facts, memory, stored);
    case Phase::pending:
      if ((self.reboot_issued && memory.registered) ||
          (reboot_timed_out(self) && !self.reboot_requested)) {
        stand_in_for_gate(facts, memory, stored);
        if (request.phase != Phase::pending) return;
      }
      if (!self.reboot_requested && !self.boot_awaited()) end_request(memory);
      // The gate on the controller has handed it back.
      if (request.phase == Phase::none) adopt(facts, memory, stored);
      return;
    case Phase::looking:
    case Phase::committing:
      return follow_issued(facts, memory, stored);
    case Phase::reserved:
      return follow_reservation(facts, memory);
    case Phase::handing_back:
      if (withdrawn && own->forget) return end_request(memory);
      return notice_changes(self, stored, request.record);
    case Phase::waiting:
    case Phase::asked:
    case Phase::failed:
      // Without `forget`, it is the end of a command that has overtaken our write.
      if (withdrawn && own->forget && !lost_in_crash(facts, request)) return end_request(memory);
      return follow_record(facts, memory, stored);
    case Phase::resetting:
      if (withdrawn && own->forget && !request.unplanned) end_request(memory);
      return;
    case Phase::offering:
      // While we were dead, the gate has handed back an admin's request.
      if (stored && stored->job == 0) adopt(facts, memory, stored);
      return;
  }
}

}  // namespace sharedio
