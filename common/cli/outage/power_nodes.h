// Which nodes `sharedio power` switches for those that it is given.
#pragma once

#include <optional>

#include "common/core/slurm_facts.h"

namespace sharedio {

// By sharedio.conf alone: ALL is the nodes of every tray. Throws InputError for any other name that
// is in no tray, since it may be a partition.
Names select_without_slurm(const Names& words);

// A host takes its clients with it.
Names with_dependants(const Names& named);

// A client needs its host, and a host brings back the clients that went off with it. Only Slurm
// knows which did, so without a view it brings them all.
Names needed_for(const Names& named, const std::optional<SlurmView>& view);

}  // namespace sharedio
