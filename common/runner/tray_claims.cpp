#include "common/runner/tray_claims.h"

#include "common/core/node_index.h"
#include "common/os/machine.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"

namespace sharedio {

TrayClaims gather_claims(const Settings& settings, const std::vector<Tray>& trays,
                         const SlurmView& view) {
  // A hint would have a daemon write its node just as our caller does.
  const auto answers = call_trays(settings, trays, {}, Call::status, view);
  const NodeIndex nodes = index_nodes(view);
  TrayClaims claims;
  for (const auto& tray : trays) {
    const auto& peers = answers.at(tray.host).peers;
    Claims copies;
    for (const auto& client : tray.clients) {
      if (nodes.contains(client))
        copies = merged(std::move(copies), strays_on(*nodes.at(client), tray));
      if (!peers.contains(client)) continue;
      copies = merged(std::move(copies), peers.at(client).claims.value_or(Claims()));
    }
    claims[tray.host] =
        claims_in_force(copies, peers.contains(tray.host) ? &peers.at(tray.host) : nullptr,
                        nodes.contains(tray.host) ? nodes.at(tray.host) : nullptr);
  }
  return claims;
}

Claims ending(const Claims& claims, const ClaimFilter& filter) {
  Claims ended;
  for (const auto& claim : claims) {
    if (claim.live() && filter(claim)) ended.push_back(moved(claim, ClaimStage::ended, now().wall));
  }
  return ended;
}

WallTime before_any_boot() { return now().wall - 2s; }

Claim start_of(const Node& host, const Settings& settings) {
  Claim claim =
      moved({.id = new_claim_id(), .local = host.down}, ClaimStage::waiting, before_any_boot());
  claim.until = claim.at + state_save_delay + settings.command_timeout + settings.host_boot_time;
  claim.text = "is being switched on";
  return claim;
}

std::map<std::string, Result> call_trays(const Settings& settings, const std::vector<Tray>& trays,
                                         const TrayClaims& claims, Call call,
                                         const SlurmView& view) {
  std::map<std::string, Look> looks;
  for (const auto& tray : trays) {
    looks[tray.host] = {.peers = tray.nodes(),
                        .call = call,
                        .claims = claims.contains(tray.host) ? claims.at(tray.host) : Claims()};
  }
  return call_peers_of(looks, settings, view);
}

Result deliver_claims(const Settings& settings, const std::vector<Tray>& trays,
                      const TrayClaims& claims, const SlurmView& view) {
  Result all;
  for (auto& [host, result] : call_trays(settings, trays, claims, Call::hint, view)) {
    all.peers.merge(result.peers);
    std::ranges::copy(result.refused, std::back_inserter(all.refused));
  }
  return all;
}

std::vector<Tray> tell_hosts(const Settings& settings, std::vector<Tray> trays,
                             const TrayClaims& claims, const SlurmView& view) {
  if (trays.empty()) return trays;
  const Result told = deliver_claims(settings, trays, claims, view);
  std::erase_if(trays, [&](const Tray& tray) {
    return told.peers.contains(tray.host) || contains(told.refused, tray.host);
  });
  return trays;
}

void keep_telling(const Settings& settings, std::vector<Tray> untold, const TrayClaims& claims,
                  const SlurmView& view) {
  for (const Uptime give_up = now().uptime + slurm_patience;
       !untold.empty() && now().uptime < give_up;) {
    sleep_for(slurm_retry);
    untold = tell_hosts(settings, std::move(untold), claims, view);
  }
}

}  // namespace sharedio
