#include "common/protocol/seal.h"

#include <fmt/core.h>

#include <algorithm>

namespace sharedio {
namespace {

// It may be writing firmware, which no reset must cut short.
bool may_flash(const Claim& held) {
  return held.kind == ClaimKind::guard || held.kind == ClaimKind::unknown || held.busy;
}

bool blocks(const Claim& held, const Claim& wanted) {
  switch (wanted.kind) {
    case ClaimKind::reboot:
      // The boot after a power-off serves a request. A host that is off has nothing to wait for.
      return !wanted.is_start() &&
             (may_flash(held) || (held.kind == ClaimKind::power && held.nodes.empty()));
    case ClaimKind::guard:
      return may_flash(held) || held.kind == ClaimKind::reboot || held.has_pulse();
    case ClaimKind::roll:
      return may_flash(held) || held.kind != ClaimKind::roll;
    default:
      return false;  // A service and a power-off are how an admin mends a reboot that hangs.
  }
}

// Of two claims that were sealed at once and block each other, one steps back.
bool yields_to(const Claim& claim, const Claim& other) {
  if (claim.kind == other.kind) return claim.id > other.id;
  return claim.kind == ClaimKind::reboot || other.kind == ClaimKind::power;
}

// A later one is its pulse.
bool has_copy(const Claims& claims, const Claim& claim) {
  const Claim* copy = find_claim(claims, claim.id);
  return copy != nullptr && copy->n >= claim.n && copy->sealed();
}

const Peer* answer_of(const SealFacts& facts, const std::string& node) {
  const auto found = facts.peers.find(node);
  return found == facts.peers.end() ? nullptr : &found->second;
}

// A daemon of 0.1.0 never will, and waiting would not protect its node any better.
bool has_stored(const Peer* peer, const Claim& claim) {
  return peer != nullptr && (!peer->claims || has_copy(*peer->claims, claim));
}

// A daemon that starts later reads Slurm before it vouches for anything.
bool host_daemon_is_gone(const SealFacts& facts) {
  const Node& host = facts.host;
  // Slurm takes minutes to miss a host that `power off` has seen off.
  const bool is_off = std::ranges::any_of(host.claims, [&](const Claim& claim) {
    return claim.is_seen_off() && claim.covers(host.name);
  });
  return answer_of(facts, host.name) == nullptr &&
         (contains(facts.refused, host.name) || host.may_be_off() || host.future || is_off);
}

}  // namespace

Claims claims_in_force(const Claims& copy, const Peer* word, const Node* host) {
  Claims claims = copy;
  if (word != nullptr && word->claims) claims = merged(std::move(claims), *word->claims);
  if (host != nullptr) claims = merged(std::move(claims), host->claims);
  std::erase_if(claims, [&](const Claim& claim) {
    if (claim.kind != ClaimKind::reboot) return false;
    if (word != nullptr && !claim.boot.empty()) return claim.boot != word->boot;
    return host != nullptr && host->boot_time > claim.at;
  });
  return claims;
}

Claims strays_on(const Node& node, const Tray& tray) {
  Claims strays = tray.borrows_adapter(node.name) ? node.claims : Claims();
  std::erase_if(strays, [](const Claim& claim) { return claim.kind == ClaimKind::reboot; });
  return strays;
}

bool has_reboot_seal(const Claims& claims) {
  return std::ranges::any_of(
      claims, [](const Claim& claim) { return claim.kind == ClaimKind::reboot && claim.sealed(); });
}

const Claim* blocker_of(const Claim& claim, const Claims& claims) {
  const auto found = std::ranges::find_if(claims, [&](const Claim& other) {
    return other.sealed() && other.id != claim.id && blocks(other, claim);
  });
  return found == claims.end() ? nullptr : &*found;
}

std::string describe_claim(const Claim& claim, const std::string& host) {
  switch (claim.kind) {
    case ClaimKind::reboot:
      return host + " " + (claim.text.empty() ? "is rebooting" : claim.text);
    case ClaimKind::guard:
      return claim.stage == ClaimStage::failed
                 ? fmt::format("a guard has failed, until: sharedio service end --keep-repair {}",
                               host)
                 : host + " is guarded";
    case ClaimKind::service:
      return host + " is out for repair";
    case ClaimKind::power:
      return host + " is out for a power-off";
    case ClaimKind::roll:
      return host + (claim.busy ? " is in a step of a roll"
                                : " is in a roll, and has not passed its check");
    case ClaimKind::unknown:
      break;
  }
  return host + " is held by a later release of sharedio";
}

std::string obstacle_to_reboot(const Claims& claims, const std::string& host) {
  const auto found = std::ranges::find_if(
      claims, [](const Claim& claim) { return claim.sealed() && may_flash(claim); });
  return found != claims.end() ? describe_claim(*found, host) : "";
}

void SaveWatch::observe(const Claim& claim, const Node& host, const SlurmSettings& settings,
                        Uptime now) {
  const bool same_claim = std::exchange(n_, claim.n) == claim.n;
  const bool same_controller = std::exchange(controller_started_, settings.controller_started) ==
                               settings.controller_started;
  if (!has_copy(host.claims, claim)) {
    saved_at_ = never;
  } else if (saved_at_ == never || !same_claim || !same_controller) {
    saved_at_ = now + state_save_delay;
  }
}

Next advance(const Claim& claim, const SealFacts& facts) {
  using enum SealStep;
  const std::string& host = facts.tray.host;
  const Peer* word = answer_of(facts, host);
  // A claim that Slurm has lost is known to the host, or else only to the clients.
  Claims copies;
  for (const auto& client : vouches(word) ? Names() : facts.tray.clients) {
    const Peer* peer = answer_of(facts, client);
    if (peer != nullptr && peer->claims) copies = merged(std::move(copies), *peer->claims);
  }
  const Claims claims = claims_in_force(copies, word, &facts.host);
  const Claim* blocker = blocker_of(claim, claims);
  const std::string blocked = blocker != nullptr ? describe_claim(*blocker, host) : "";

  if (!claim.sealed()) return {facts.empty && blocker == nullptr ? seal : wait, blocked};
  if (!facts.empty) return {unseal};
  // One that should have stepped back by now may be dead, and nobody could end it under our seal.
  if (blocker != nullptr)
    return {yields_to(claim, *blocker) || facts.saved ? unseal : wait, blocked};
  if (!has_copy(facts.host.claims, claim)) return {write};
  // Prologs take the host's word, so a host that runs and has not heard would let jobs in.
  if (!has_stored(word, claim) && !host_daemon_is_gone(facts)) {
    return {tell, "sharediod on " + host + " does not answer"};
  }
  const auto stored = [&](const std::string& node) {
    return has_stored(answer_of(facts, node), claim);
  };
  // A node without a copy has only Slurm to go by. So has whoever a guard is to block, for hours,
  // and a host that reboots in a repair.
  const bool is_guard = claim.kind == ClaimKind::guard;
  const bool needs_slurm = is_guard || claim.kind == ClaimKind::service;
  if (!facts.saved && (needs_slurm || !std::ranges::all_of(facts.tray.nodes(), stored)))
    return {tell};
  if (is_guard && word == nullptr && !facts.settled &&
      !std::ranges::all_of(facts.tray.clients, stored)) {
    return {tell,
            fmt::format("slurmctld has just started, and no daemon says whether {} reboots", host)};
  }
  return {act};
}

Verdict hold_for_reboot(const Tray& tray, const std::string& node) {
  if (node == tray.host) return {false, "this node is rebooting"};
  return {false, tray.host + " is rebooting, which resets the adapter", true};
}

Verdict may_launch(const Claims& claims, const Tray& tray, const std::string& node) {
  const Claim* seal = seal_on(claims, node);
  if (seal == nullptr) return {};
  if (seal->kind == ClaimKind::reboot) return hold_for_reboot(tray, node);
  return {false, describe_claim(*seal, tray.adapter_host(node))};
}

Verdict may_launch(const Claims& copy, const Peer* word, const Node* host, const Tray& tray,
                   const std::string& node) {
  // All that 0.1.0 says, and the first that a host says in a shutdown that Slurm did not order.
  if (word != nullptr && is_committed(word->phase)) return hold_for_reboot(tray, node);
  if (vouches(word)) return may_launch(word->claims.value(), tray, node);
  if (host == nullptr) {
    return {.ready = false,
            .why_not = fmt::format(
                "neither {0} nor Slurm says whether {0} is about to reset the adapter", tray.host),
            .unsure = true};
  }
  return may_launch(claims_in_force(copy, word, host), tray, node);
}

Verdict may_launch_without_copy(const Node& host, const SlurmSettings& settings, Now now) {
  // Such a seal is older than our boot and than this controller, and its reset is over in time.
  const WallTime sealed_by = std::min(now.booted(), settings.controller_started);
  if (now.wall >= sealed_by + settings.resume_timeout ||
      host.slurmd_start >= settings.controller_started)
    return {};
  return {false, "slurmctld has just started, and " + host.name + " does not say if it reboots",
          true};
}

}  // namespace sharedio
