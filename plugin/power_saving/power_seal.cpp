#include "plugin/power_saving/power_seal.h"

#include <algorithm>

#include "common/core/node_index.h"
#include "common/os/machine.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {

namespace {

// A renewal begins the wait for Slurm's save anew, so the lease has time to spare for that.
constexpr std::chrono::seconds spare_time = 30s;

// The command may take its timeout, and the node as long again to go off, or its time to boot.
WallTime end_of_work(const Settings& settings) {
  const auto afterwards =
      std::max(settings.command_timeout + settings.reset_wait_time, settings.host_boot_time);
  return now().wall + settings.command_timeout + afterwards;
}

Claim renewed(Claim seal, const Settings& settings) {
  seal.until = end_of_work(settings) + spare_time;
  return moved(seal, ClaimStage::sealed, seal.until);
}

}  // namespace

Claim power_seal(const Settings& settings, bool on) {
  return renewed({.id = new_claim_id(),
                  .stage = ClaimStage::waiting,
                  .local = true,
                  .text = on ? "is being switched on" : "is being switched off"},
                 settings);
}

Names await_seals(const Config& config, TrayClaims& seals, const SlurmView& addresses,
                  const HostChoice& choose) {
  Names hosts;
  for (const auto& [host, own] : seals) hosts.push_back(host);
  for (Sealer sealer;; sleep_for(1s)) {
    const auto trays = config.trays_of(hosts);
    const SlurmView view = with_patience([&] {
      sealer.call(config.settings, trays, seals, Call::hint, addresses);
      return read_slurm({.nodes = nodes_of(trays), .settings = true});
    });
    const NodeIndex nodes = index_nodes(view);
    hosts = choose(hosts, view, sealer);
    bool may_act = true;
    TrayClaims unwritten;
    for (const auto& host : hosts) {
      Claim& seal = seals.at(host).front();
      if (seal.until < end_of_work(config.settings)) seal = renewed(seal, config.settings);
      // Its clients sleep, and store nothing.
      const Next next =
          sealer.next(seal, {.host = host},
                      {.host = *nodes.at(host), .settings = view.settings.value(), .empty = true});
      if (next.step == SealStep::write) unwritten[host] = seals.at(host);
      may_act = may_act && next.step == SealStep::act;
    }
    if (may_act) return hosts;
    write_patiently(unwritten);
  }
}

SlurmView read_patiently(const Names& nodes) {
  return with_patience([&] { return read_slurm({.nodes = nodes}); });
}

void write_patiently(const TrayClaims& claims) {
  Changes changes;
  for (const auto& [host, own] : claims) changes.push_back(put_claims(host, own));
  with_patience([&] { change_slurm(changes); });
}

}  // namespace sharedio
