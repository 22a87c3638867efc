// The gate on the controller has a request only from Slurm's call until the reset, or until the
// host's daemon is sure to find it in Slurm.
#include <algorithm>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

bool sleeps(const Node& host) {
  return host.powered_down && !host.allocated && !stored_request(host);
}

// Until Slurm has saved what we have stored, or the daemon has carried on.
Phase see_saved(const Facts& facts, Request& request) {
  const Node& self = facts.self;
  const auto stored = stored_request(self);
  const bool waits = stored && !self.has_reboot();
  const bool has_crashed = facts.settings.controller_started >= request.stored;
  // A job's request leaves no trace once its tray is on offer.
  const bool has_moved_on = stored || self.reboot_requested || lifted_request(self) ||
                            (self.slurmd_start > request.stored && !request.record.boot.empty()) ||
                            (!has_crashed && (self.reboot_issued || request.record.job != 0));
  if (!has_moved_on) {
    // A crash has lost it, or the daemon has written the host by a reading from before.
    update_request(self, std::nullopt, request.record);
    return Phase::handing_back;
  }
  request.saved = !waits || has_crashed || facts.now.wall >= request.stored + state_save_delay;
  return request.phase;
}

}  // namespace

const Claim* rival_gate(const Facts& facts, const Memory& memory) {
  const auto found = std::ranges::find_if(memory.claims, [&](const Claim& claim) {
    return claim.kind == ClaimKind::reboot && claim.sealed() && !claim.local &&
           claim.id != memory.own_claim &&
           facts.now.wall < claim.at + facts.settings.resume_timeout;
  });
  return facts.rules.on_controller && found != memory.claims.end() ? &*found : nullptr;
}

bool awaits_power_saving(const Facts& facts, const Memory& memory) {
  return facts.rules.on_controller && sleeps(facts.self) &&
         std::ranges::any_of(memory.claims,
                             [](const Claim& claim) { return claim.is_start() && claim.sealed(); });
}

Phase follow_as_gate(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  const Phase phase = request.phase;
  // It may still wait for Slurm when the host boots, or an admin cancels.
  if (facts.self.boot_time > memory.gate_time ||
      is_withdrawn_since(facts.self, memory.claims, facts.settings, memory.gate_time))
    return Phase::none;
  // Or when power saving has switched the host off. Its next boot then serves the request.
  const auto is_off = [](const Claim& claim) {
    return claim.kind == ClaimKind::reboot && claim.local &&
           (claim.left || (claim.sealed() && !claim.is_start()));
  };
  if (sleeps(facts.self) && std::ranges::any_of(memory.claims, is_off)) return Phase::none;
  if (phase == Phase::waiting || phase == Phase::failed)
    return request.saved ? phase : see_saved(facts, request);
  if (!is_at_gate(phase) && phase != Phase::handing_back) return phase;
  // The daemon has found what we stored, and the reboot that it has asked for gets its own gate.
  if (repeats_request(facts.self) &&
      stored_request(facts.self).value_or(Record()).claim == request.record.claim)
    return Phase::pending;
  const Phase next = follow_request(facts, memory);
  // Slurm has the reboot again, and will start another gate.
  const bool is_slurms = next == Phase::handing_back && facts.self.reboot_requested &&
                         !facts.self.powering_up && request.record.stage != Stage::failed;
  return is_slurms ? Phase::pending : next;
}

}  // namespace sharedio
