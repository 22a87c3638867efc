// The rounds of `sharedio stress`.
#pragma once

#include "common/core/slurm_facts.h"
#include "common/health/stress.h"

namespace sharedio {

// No job can span two islands of Slurm's topology, so each has its own rounds.
std::vector<Round> rounds_by_island(const Names& nodes, const Config& config);

// Pairs of the nodes whose routes cross the cable at SWITCH:PORT. This scans from `port`.
Round round_across(const std::string& cable, const std::string& port, const Names& nodes,
                   const Config& config, const SlurmView& view);

}  // namespace sharedio
