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

// The node that runs on a machine of these names, as slurmd would find it. Empty if Slurm has none.
// `guess` is its record, if the caller believes to have that.
std::string slurm_node_name(const Names& host_names, const Node* guess = nullptr,
                            Duration deadline = slurm_deadline);

// Those of this machine's slurm.conf.
std::vector<NodeSet> slurm_node_sets();
std::vector<TopologyUnit> slurm_topology();

// The path of a command of the Slurm that we were built for.
std::string slurm_command(const char* name);

// The output of `scontrol show config`.
std::string slurm_configuration();

// As "drain n001: sharedio: ...", for logs and dry runs.
std::string describe(const Change& change);

}  // namespace sharedio
