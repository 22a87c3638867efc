#include "common/runner/tray_seals.h"

#include <algorithm>
#include <set>

#include "common/os/machine.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {

TraySeals::TraySeals(Settings settings, std::vector<Tray> trays, ClaimKind kind, bool force)
    : settings_(std::move(settings)),
      trays_(std::move(trays)),
      force_(force),
      claim_{.kind = kind, .id = new_claim_id()},
      as_moved_(claim_) {}

void TraySeals::call_daemons() {
  const Look look{.peers = nodes_of(trays_), .claims = claim_.n > 0 ? Claims{claim_} : Claims()};
  called_ = perform(look, {.settings = settings_, .addresses = addresses_});
  for (const auto& tray : force_ ? trays_ : std::vector<Tray>()) {
    called_->refused.push_back(tray.host);
  }
}

void TraySeals::move_to(ClaimStage stage) {
  as_moved_ = claim_ = moved(claim_, stage, now().wall);
  // If Slurm fails now, the hosts write it later.
  if (stage != ClaimStage::sealed) call_daemons();
  write_claim();
}

void TraySeals::beat() {
  claim_ = moved(claim_, ClaimStage::sealed, now().wall);
  write_claim();
}

void TraySeals::write_claim() {
  Changes changes;
  for (const auto& tray : trays_) changes.push_back(put_claims(tray.host, {claim_}));
  change_slurm(changes);
}

bool TraySeals::hold(const SlurmView& view, bool empty) {
  addresses_.nodes = view.nodes;
  if (!called_) {
    call_daemons();
    std::erase_if(trays_, [&](const Tray& tray) {
      const auto host = called_->peers.find(tray.host);
      const bool is_old = host != called_->peers.end() && !host->second.claims;
      if (is_old) old_hosts_.push_back(tray.host);
      return is_old;
    });
    return false;
  }
  if (trays_.empty()) return empty;

  const NodeIndex nodes = index_nodes(view);
  // An admin may have ended it on some tray, and then it is sealed anew on all.
  for (const auto& tray : trays_) {
    const Claim* shown = find_claim(nodes.at(tray.host)->claims, claim_.id);
    if (shown != nullptr) claim_ = merged({claim_}, {*shown}).front();
  }
  if (claim_.n > 0 && claim_.stage == ClaimStage::ended) move_to(ClaimStage::waiting);
  const SlurmSettings& settings = view.settings.value();
  std::set<SealStep> steps;
  Changes repairs;
  obstacles_.clear();
  for (const auto& tray : trays_) {
    const Node& host = *nodes.at(tray.host);
    SaveWatch& watch = watches_[tray.host];
    watch.observe(as_moved_, host, settings, now().uptime);
    const Next next = advance(as_moved_, {.tray = tray,
                                          .peers = called_->peers,
                                          .refused = called_->refused,
                                          .host = host,
                                          .empty = empty,
                                          .saved = now().uptime >= watch.saved_at(),
                                          .settled = now().wall >= settings.controller_started +
                                                                       settings.resume_timeout});
    steps.insert(next.step);
    if (next.step == SealStep::write) repairs.push_back(put_claims(tray.host, {claim_}));
    if (!next.why.empty()) obstacles_.push_back(next.why);
  }

  const bool acts = steps == std::set{SealStep::act};
  const bool seals = steps == std::set{SealStep::seal};
  waits_ = empty && !acts && !seals;
  if (seals) move_to(ClaimStage::sealed);
  if (steps.contains(SealStep::unseal)) {
    move_to(ClaimStage::waiting);
  } else if (empty) {
    change_slurm(repairs);
    if (claim_.has_pulse() && now().wall >= claim_.at + pulse_interval) beat();
    call_daemons();
  }
  return acts;
}

bool TraySeals::renew() {
  Names hosts;
  for (const auto& tray : trays_) hosts.push_back(tray.host);
  if (hosts.empty()) return true;
  for (const auto& host : read_slurm({.nodes = hosts}).nodes) {
    if (const Claim* shown = find_claim(host.claims, claim_.id))
      claim_ = merged({claim_}, {*shown}).front();
  }
  if (claim_.sealed()) beat();
  return claim_.sealed();
}

void TraySeals::leave() {
  if (!renew()) return;
  claim_.left = true;
  beat();
}

void TraySeals::end() {
  if (claim_.n > 0) move_to(ClaimStage::ended);  // Slurm may have lost an earlier end.
}

std::map<std::string, Claims> gather_claims(const Settings& settings,
                                            const std::vector<Tray>& trays, const SlurmView& view) {
  const auto peers =
      perform(Look{.peers = nodes_of(trays)}, {.settings = settings, .addresses = view}).peers;
  const NodeIndex nodes = index_nodes(view);
  std::map<std::string, Claims> claims;
  for (const auto& tray : trays) {
    if (!nodes.contains(tray.host)) continue;
    Claims copies;
    for (const auto& client : tray.clients) {
      if (!peers.contains(client)) continue;
      copies = merged(std::move(copies), peers.at(client).claims.value_or(Claims()));
    }
    const Peer* word = peers.contains(tray.host) ? &peers.at(tray.host) : nullptr;
    claims[tray.host] = claims_in_force(copies, word, nodes.at(tray.host));
  }
  return claims;
}

Changes end_claims(const std::map<std::string, Claims>& claims,
                   const std::function<bool(const Claim&)>& filter) {
  Changes changes;
  for (const auto& [host, held] : claims) {
    Claims ended;
    for (const auto& claim : held) {
      if (claim.sealed() && filter(claim)) {
        ended.push_back(moved(claim, ClaimStage::ended, now().wall));
      }
    }
    if (!ended.empty()) changes.push_back(put_claims(host, ended));
  }
  return changes;
}

}  // namespace sharedio
