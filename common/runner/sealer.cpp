#include "common/runner/sealer.h"

#include "common/os/machine.h"

namespace sharedio {

void Sealer::call(const Settings& settings, const std::vector<Tray>& trays,
                  const TrayClaims& claims, Call call, const SlurmView& addresses) {
  answers_ = call_trays(settings, trays, claims, call, addresses);
}

SlurmView Sealer::with_stored_claims(SlurmView view) const {
  for (auto& host : view.nodes) {
    if (!answers_.contains(host.name)) continue;
    for (const auto& [name, peer] : answers_.at(host.name).peers)
      host.claims = merged(std::move(host.claims), peer.claims.value_or(Claims()));
  }
  return view;
}

bool Sealer::is_old(const std::string& host) const {
  if (!answers_.contains(host)) return false;
  const auto& peers = answers_.at(host).peers;
  return peers.contains(host) && !peers.at(host).claims;
}

Next Sealer::next(const Claim& claim, const Tray& tray, const Reading& reading) {
  const Now time = now();
  const SlurmSettings& settings = reading.settings;
  Result called = answers_.at(tray.host);
  // 0.1.0 stores no seal, so it counts as silent, which gives it 7 s to read its record.
  if (!reading.needs_hosts_word || is_old(tray.host)) called.refused.push_back(tray.host);
  std::erase_if(called.peers, [](const auto& peer) { return !peer.second.claims; });
  // A host may begin to reboot while a repair waits for Slurm's save. If it has the seal by then,
  // it has nothing more to say, since no claim blocks a repair.
  Claims& stored = stored_[tray.host];
  if (called.peers.contains(tray.host)) stored = called.peers.at(tray.host).claims.value();
  const Claim* copy = find_claim(stored, claim.id);
  if (claim.kind == ClaimKind::service && copy != nullptr && copy->n == claim.n)
    called.refused.push_back(tray.host);
  SaveWatch& watch = watches_[tray.host];
  watch.observe(claim, reading.host, settings, time.uptime);
  const bool settled = time.wall >= settings.controller_started + settings.resume_timeout;
  return advance(claim, {.tray = tray,
                         .peers = called.peers,
                         .refused = called.refused,
                         .host = reading.host,
                         .empty = reading.empty,
                         .saved = time.uptime >= watch.saved_at(),
                         .settled = settled || is_old(tray.host)});
}

}  // namespace sharedio
