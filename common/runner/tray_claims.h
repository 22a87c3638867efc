// The claims of other commands: finding them, and ending them.
#pragma once

#include <functional>
#include <vector>

#include "common/core/settings.h"
#include "common/protocol/seal.h"

namespace sharedio {

using TrayClaims = std::map<std::string, Claims>;  // By the host that stores them.
using ClaimFilter = std::function<bool(const Claim&)>;

// As far as Slurm or any of the trays' daemons knows them.
TrayClaims gather_claims(const Settings& settings, const std::vector<Tray>& trays,
                         const SlurmView& view);

// The live ones that pass the filter, ended.
Claims ending(const Claims& claims, const ClaimFilter& filter);

// The claim of a command that is about to switch this host on. It holds nothing, and ends with the
// boot, which the host's daemon then excuses.
Claim start_of(const Node& host, const Settings& settings);
// A time before any boot that is still to come. A boot's time is rounded down twice.
WallTime before_any_boot();

// Has the trays' daemons store these claims. Returns, by host, who has answered or has refused.
std::map<std::string, Result> call_trays(const Settings& settings, const std::vector<Tray>& trays,
                                         const TrayClaims& claims, Call call,
                                         const SlurmView& view);
// The same with a hint to read Slurm, and the answers together.
Result deliver_claims(const Settings& settings, const std::vector<Tray>& trays,
                      const TrayClaims& claims, const SlurmView& view);
// The same. Returns the trays whose host's daemon may run, and has not answered.
std::vector<Tray> tell_hosts(const Settings& settings, std::vector<Tray> trays,
                             const TrayClaims& claims, const SlurmView& view);
// For those, until `slurm_patience` is over. An idle daemon reads Slurm only when it is told to.
void keep_telling(const Settings& settings, std::vector<Tray> untold, const TrayClaims& claims,
                  const SlurmView& view);

}  // namespace sharedio
