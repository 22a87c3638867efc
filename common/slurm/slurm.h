// Reading and changing Slurm. libslurm blocks, exits and changes its ABI with each release, so
// every call runs in a short-lived helper, under a deadline. All of these throw if Slurm does not
// answer or refuses.
#pragma once

#include <string>

#include "common/core/slurm_facts.h"

namespace sharedio {

// A little over the 9 s that libslurm takes to give up on a dead controller.
inline constexpr Duration slurm_deadline = 12s;

SlurmView read_slurm(const SlurmQuery& query, Duration deadline = slurm_deadline);

// In order, back to back, and stopping at the first failure.
void change_slurm(const Changes& changes);

// The name of the node that runs on this host name. Empty if Slurm has none.
std::string slurm_node_name(const std::string& hostname, Duration deadline = slurm_deadline);

// The output of `scontrol show config`.
std::string slurm_configuration();

// As "drain n001: sharedio: ...", for logs and dry runs.
std::string describe(const Change& change);

}  // namespace sharedio
