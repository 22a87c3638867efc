// A daemon's copy of its tray's claims. The host's copy is the one that prologs ask for, and the
// host keeps Slurm's in line with it.
#include <fmt/core.h>

#include <algorithm>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

bool has_lingered(const Claim& claim, WallTime now) { return now >= claim.at + claim_linger; }

bool keeps_the_store(const Rules& rules) {
  return !rules.borrows_adapter() && !rules.on_controller;
}

// What a host can tell by itself, and a client cannot.
bool is_spent(const Claim& claim, const Facts& facts, const Memory& memory) {
  if (!claim.live() && has_lingered(claim, facts.now.wall)) return true;
  return is_earlier_reboot(claim, memory, facts.now);
}

// A host's ports go into Slurm with its seal, to be expected after the boot.
std::string ports_to_note(const Facts& facts, const Memory& memory) {
  if (memory.request.phase != Phase::committing) return "";
  if (!facts.rules.on_controller) return format_used_ports(memory.link.used);
  const Peer* host = facts.peer(facts.rules.node);
  return host != nullptr ? host->ports : "";
}

bool names_claim(const Node& node, const Claim& claim) {
  const auto own = record_of(node);
  return own && own->claim == claim.id;
}

// A script has replaced the Comment while the tray was off, and only the reason tells of its
// repair.
void recover_repair(const Node& host, Claims& known, WallTime now) {
  const Record own = record_of(host).value_or(Record());
  if (own.cause != Cause::service || own.claim.empty() || find_claim(known, own.claim)) return;
  Claim claim = claim_behind(host, own);
  claim.kind = ClaimKind::service;
  known = merged(std::move(known), {moved(claim, ClaimStage::waiting, now)});
}

// A stray copy that lives stays where it is, since its command may still go by the earlier file.
Decision drop_strays(const Facts& facts, const Memory& memory) {
  Changes changes;
  for (const auto& node : facts.view.nodes) {
    Claims spent = facts.rules.tray.borrows_adapter(node.name) ? node.claims : Claims();
    std::erase_if(spent, [&](const Claim& claim) {
      if (!claim.live()) return !has_lingered(claim, facts.now.wall);
      return !is_ended(memory.claims, claim.id) && !has_lapsed(claim.until, facts.now.wall);
    });
    if (!spent.empty()) changes.push_back(drop_claims(node.name, spent));
  }
  return writing(std::move(changes));
}

// An ended claim is what tells a daemon that its drain is to go, so it outlasts that drain. It
// outlasts a stray copy too, which would bring it back.
void forget_claims(const Facts& facts, Memory& memory, const auto& is_gone) {
  Claims kept;
  for (auto& claim : memory.claims) {
    const auto needs_it = [&](const Node& node) {
      return (node.name == facts.rules.node || keeps_the_store(facts.rules)) &&
             (names_claim(node, claim) || find_claim(strays_on(node, facts.rules.tray), claim.id));
    };
    if (!is_gone(claim)) {
      kept.push_back(claim);
    } else if (claim.id == memory.request.record.claim ||
               std::ranges::any_of(facts.view.nodes, needs_it)) {
      kept.push_back(claim.live() ? moved(claim, ClaimStage::ended, facts.now.wall) : claim);
    }
  }
  memory.claims = std::move(kept);
}

}  // namespace

// A seal that we have forgotten gets a new one, since a node may still hold its end.
std::string new_name(const Facts& facts, const Memory& memory, std::string_view what) {
  const auto words = fmt::format("{} {} {} {} {}", what, facts.rules.gate_id, facts.rules.node,
                                 memory.boot, facts.now.uptime.count());
  return fmt::format("{:08x}", stable_hash(words));
}

Claim own_claim(const Memory& memory) {
  const Claim* known = find_claim(memory.claims, memory.own_claim);
  return known != nullptr ? *known : Claim{};
}

bool is_earlier_reboot(const Claim& claim, const Memory& memory, Now now) {
  if (claim.kind != ClaimKind::reboot) return false;
  return claim.boot.empty() ? now.booted() > claim.at : claim.boot != memory.boot;
}

void follow_claims(const Facts& facts, Memory& memory) {
  const Node* host = facts.view.find(facts.rules.tray.adapter_host(facts.rules.node));
  if (host == nullptr) return;
  const Claim before = own_claim(memory);
  Claims strays;
  for (const auto& node : facts.view.nodes)
    strays = merged(std::move(strays), strays_on(node, facts.rules.tray));
  memory.claims = merged(std::move(memory.claims), strays);
  if (keeps_the_store(facts.rules)) {
    memory.claims =
        without_lapsed(merged(std::move(memory.claims), host->claims), facts.now.booted());
    recover_repair(*host, memory.claims, facts.now.wall);
    // The end may have come by a call, before this reading.
    const bool ended_by_admin = before.n > 0 && !own_claim(memory).sealed();
    if (ended_by_admin && memory.request.phase == Phase::resetting && !memory.request.unplanned) {
      enter(memory, Phase::none, facts.now);
    }
    for (auto& claim : memory.claims) {
      if (claim.live() && !claim.local && is_spent(claim, facts, memory))
        memory.summoned = claim.at;
      // A reboot that has switched clients off is kept until they have power again.
      if (claim.off != 0 && claim.sealed() && is_spent(claim, facts, memory))
        claim = moved(claim, ClaimStage::ended, facts.now.wall);
    }
    memory.claims = without_lapsed(std::move(memory.claims), facts.now.wall);
    forget_claims(facts, memory,
                  [&](auto& claim) { return claim.off == 0 && is_spent(claim, facts, memory); });
    // A seal of ours that we have forgotten, or that a crash of the controller has brought back.
    for (const auto& claim : own_claim(memory).sealed() ? Claims() : memory.claims) {
      if (claim.sealed() && claim.boot == memory.boot) memory.own_claim = claim.id;
    }
    return;
  }
  const Peer* word = facts.peer(host->name);
  memory.claims = without_lapsed(claims_in_force(memory.claims, word, host), facts.now.wall);
  // The host has booted under the seal of this gate on the controller.
  if (before.sealed() && find_claim(memory.claims, before.id) == nullptr)
    enter(memory, Phase::none, facts.now);
  // Its end was missed. A new claim, though, may have come here before it came to the host.
  forget_claims(facts, memory, [&](const Claim& claim) {
    return vouches(word) && has_lingered(claim, facts.now.wall) &&
           !find_claim(word->claims.value(), claim.id) && !find_claim(host->claims, claim.id) &&
           !find_claim(strays, claim.id) && !names_claim(*host, claim);
  });
}

Decision store_claims(const Facts& facts, Memory& memory) {
  const Rules& rules = facts.rules;
  if (rules.borrows_adapter()) return std::nullopt;
  const bool seals = is_committed(memory.request.phase) && rules.tray.shares_adapter();
  if (seals != own_claim(memory).sealed()) {
    if (own_claim(memory).n == 0) memory.own_claim = new_name(facts, memory, "seal");
    Claim claim = own_claim(memory);
    claim.id = memory.own_claim;
    claim.boot = memory.boot;
    if (seals) claim.local = memory.request.unplanned;
    claim = moved(claim, seals ? ClaimStage::sealed : ClaimStage::ended, facts.now.wall);
    memory.claims = merged(std::move(memory.claims), {claim});
  }

  const Claims& shown = facts.self.claims;
  Claims newer;
  for (const auto& claim : memory.claims) {
    const Claim* copy = find_claim(shown, claim.id);
    const bool is_ours = keeps_the_store(rules) || claim.id == memory.own_claim;
    const bool is_news = claim.live() || ((rules.on_controller || is_requests_end(claim)) &&
                                          !has_lingered(claim, facts.now.wall));
    if (is_ours && (copy != nullptr ? is_newer(claim, *copy) : is_news)) newer.push_back(claim);
  }
  Change change = put_claims(rules.node, newer);
  if (auto ports = ports_to_note(facts, memory); !ports.empty() && ports != facts.self.ports)
    change.ports = std::move(ports);
  if (!newer.empty() || change.ports) return Write{{change}};
  Claims spent;
  std::ranges::copy_if(shown, std::back_inserter(spent), [&](const Claim& claim) {
    return keeps_the_store(rules) && !find_claim(memory.claims, claim.id);
  });
  if (!spent.empty()) return Write{{drop_claims(rules.node, spent)}};
  return keeps_the_store(rules) ? drop_strays(facts, memory) : Decision();
}

}  // namespace sharedio
