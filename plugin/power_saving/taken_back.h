// After SuspendTimeout, Slurm accepts the registration of a node that is still on its way off. A
// crash can make it forget the suspend too. It then gives jobs to a node that nobody wakes.
#pragma once

#include "common/config/config.h"
#include "common/core/slurm_facts.h"

namespace sharedio {

// Of nodes that we have switched off, gives PowerOnCommand to those that Slurm shows as running.
// `view` has their trays. Throws if the command fails.
void start_taken_back(const Config& config, Names nodes, const SlurmView& view);

}  // namespace sharedio
