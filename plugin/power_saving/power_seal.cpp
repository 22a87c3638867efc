#include "plugin/power_saving/power_seal.h"

#include "common/core/node_index.h"
#include "common/os/machine.h"
#include "common/runner/patience.h"
#include "common/slurm/slurm.h"

namespace sharedio {

Claim power_seal(const Node& host, const Settings& settings) {
  Claim seal = start_of(host, settings);
  seal.local = true;
  return moved(seal, ClaimStage::sealed, seal.until);
}

Names await_seals(const Config& config, TrayClaims& seals, const SlurmView& addresses,
                  const HostChoice& choose) {
  const auto lease = config.settings.host_boot_time;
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
      if (seal.until < now().wall + lease / 2) {
        seal.until = now().wall + lease + state_save_delay;
        seal = moved(seal, ClaimStage::sealed, seal.until);
      }
      // Its clients sleep, and store nothing.
      const Next next =
          sealer.next(seal, {.host = host},
                      {.host = *nodes.at(host), .settings = view.settings.value(), .empty = true});
      if (next.step == SealStep::write) unwritten[host] = {seal};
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
