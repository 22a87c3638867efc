// The gate on the controller has a request only from Slurm's call until the reset, or until the
// host's daemon is sure to find it in Slurm.
#include <algorithm>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

// It may still wait for Slurm when the next reboot starts another gate, or the host boots.
bool is_overtaken(const Facts& facts, const Memory& memory) {
  const Node& self = facts.self;
  const WallTime called = memory.gate_time;
  const Peer* host = facts.peer(facts.rules.node);
  if (self.boot_time > called || (host != nullptr && host->booted > called)) return true;
  if (is_withdrawn_since(self, memory.claims, called)) return true;
  const Claim own = own_claim(memory);
  return std::ranges::any_of(memory.claims, [&](const Claim& claim) {
    return claim.kind == ClaimKind::reboot && claim.sealed() && !claim.local && claim.at > called &&
           (!own.sealed() || claim.id < own.id);
  });
}

// Until Slurm has saved what we have stored, or the daemon has carried on.
Phase see_saved(const Facts& facts, Request& request) {
  const Node& self = facts.self;
  const auto stored = stored_request(self);
  const bool waits = stored && !self.has_reboot();
  // The daemon has drained the host by a reading from before our write.
  const auto own = record_of(self);
  const bool overwritten =
      own && !stored && own->cause != Cause::request && own->cause != Cause::released;
  if (facts.settings.controller_started < request.stored && !overwritten) {
    request.saved = !waits || facts.now.wall >= request.stored + state_save_delay;
    return request.phase;
  }
  const auto lifted = lifted_request(self);
  request.saved =
      waits || self.reboot_requested || (lifted && lifted->claim == request.record.claim);
  if (!request.saved) update_request(self, std::nullopt, request.record);
  return request.saved ? request.phase : Phase::handing_back;
}

}  // namespace

Phase follow_as_gate(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  const Phase phase = request.phase;
  if (is_overtaken(facts, memory)) return Phase::none;
  if (phase == Phase::waiting || phase == Phase::failed)
    return request.saved ? phase : see_saved(facts, request);
  if (!is_at_gate(phase) && phase != Phase::handing_back) return phase;
  const Phase next = follow_request(facts, memory);
  // Slurm has the reboot again, and will start another gate.
  const bool is_slurms = next == Phase::handing_back && facts.self.reboot_requested &&
                         request.record.stage != Stage::failed;
  return is_slurms ? Phase::pending : next;
}

}  // namespace sharedio
