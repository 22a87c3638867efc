// Which nodes `sharedio power` switches for those that it is given.
#pragma once

#include <optional>

#include "common/core/slurm_facts.h"

namespace sharedio {

// A host takes its clients with it.
Names with_dependants(const Names& named);

// A client needs its host, and a host brings back the clients that went off with it, or that are
// off for no known cause. Without a view it brings them all.
Names needed_for(const Names& named, const std::optional<SlurmView>& view);

}  // namespace sharedio
