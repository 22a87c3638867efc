// A client's picture of its host: the host's own word where it answers, else Slurm's record of it.
#include "common/protocol/request.h"

namespace sharedio {
namespace {

// Slurm goes on showing the reboot as issued until slurmd has started again.
bool is_coming_up(const Peer& peer) {
  return !peer.registered && (peer.phase == Phase::none || peer.phase == Phase::offering);
}

// Nothing in Slurm tells whether an INVAL host has come back, so only its seal and its word count.
bool is_rebooting(const Node& host) { return host.boot_awaited() && !host.invalid; }

// A boot of the host takes it off the list.
bool has_ended_seal(const Promise& promise, const Claims& claims) {
  const Claim* seal = find_claim(claims, promise.seal);
  return !promise.seal.empty() && (seal == nullptr || !seal->live());
}

// Time alone proves nothing: a host may take any time to shut down.
bool reset_is_over_or_off(const Promise& promise, const Node& host, const Peer* peer) {
  if (peer == nullptr) return !is_rebooting(host) && host.boot_time > promise.given;
  if (is_committed(peer->phase)) return false;
  const bool rebooted = promise.host_boot.empty()
                            ? is_coming_up(*peer) || host.boot_time > promise.given
                            : peer->boot != promise.host_boot;
  // With the gate on the controller, the host's daemon does not know that a reset is coming.
  const bool daemon_decides = peer->phase == Phase::looking || peer->phase == Phase::waiting ||
                              (peer->cancelled && !promise.host_boot.empty());
  return rebooted || daemon_decides || !(host.boot_awaited() || reboot_timed_out(host));
}

}  // namespace

void follow_host(const Facts& facts, Memory& memory) {
  const Node* host =
      facts.rules.borrows_adapter() ? facts.view.find(facts.rules.tray.host) : nullptr;
  if (host == nullptr) {
    memory.promise.reset();
    memory.host_has_request = memory.host_going_down = false;
    return;
  }
  if (!facts.called) return;
  const Peer* peer = facts.peer(host->name);
  const auto own = record_of(facts.self);
  auto stored = stored_request(*host);
  if (stored && is_ended(memory.claims, stored->claim)) stored.reset();

  const bool withdrawn = (own && own->cause == Cause::released && own->forget) ||
                         (memory.promise && has_ended_seal(*memory.promise, memory.claims));
  if (memory.promise && (withdrawn || reset_is_over_or_off(*memory.promise, *host, peer))) {
    memory.promise.reset();
  }

  const bool drained_for_it = own && own->cause == Cause::host_reset;
  if (peer != nullptr) {
    if (is_committed(peer->phase) && !memory.promise) {
      memory.promise = {.host_boot = peer->boot, .given = facts.now.wall};
    }
    const bool drains_us = peer->phase != Phase::none && peer->phase != Phase::reserved;
    memory.host_going_down =
        host->reboot_issued && !host->invalid && !has_stale_reboot(*host) && !is_coming_up(*peer);
    // With power saving, the gate on the controller alone knows of the reboot that a job wants.
    const bool is_at_gate = drained_for_it && host->wakes_for_job() && !is_coming_up(*peer);
    memory.host_has_request =
        drains_us || memory.host_going_down || is_at_gate ||
        (stored && (stored->boot == peer->boot || (stored->boot.empty() && !is_coming_up(*peer))));
    return;
  }
  memory.host_going_down = is_rebooting(*host) || (stored && stored->stage == Stage::resetting) ||
                           has_reboot_seal(memory.claims);
  // A host that an admin resumes while it shuts down shows nothing else until it has booted.
  const bool is_away = reboot_timed_out(*host) || host->not_responding;
  memory.host_has_request =
      memory.host_going_down || stored ||
      (drained_for_it && (is_away || (host->reboot_requested && host->drained())));
}

}  // namespace sharedio
