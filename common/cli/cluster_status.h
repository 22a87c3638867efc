// The status of other nodes, from one reading of Slurm and, for a few nodes, from their daemons.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/core/text.h"

namespace sharedio {

// An array with an entry for each node. Its members are those of a daemon's own status, or null
// where only the daemon could tell. If Slurm does not answer, `slurm_error` says why.
nlohmann::json cluster_status(const Names& words, bool asks_every_daemon, std::string& slurm_error);
// The same from the daemons alone, which are reached by their nodes' names.
nlohmann::json daemons_status(const Names& nodes);

}  // namespace sharedio
