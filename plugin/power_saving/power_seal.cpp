#include "plugin/power_saving/power_seal.h"

#include "common/runner/patience.h"
#include "common/slurm/slurm.h"

namespace sharedio {

Claim power_seal(const Node& host, const Settings& settings) {
  Claim seal = start_of(host, settings);
  seal.local = true;
  return moved(seal, ClaimStage::sealed, seal.until);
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
