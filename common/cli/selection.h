// From what an admin typed to nodes that Slurm knows.
#pragma once

#include <string>

#include "common/core/node_index.h"

namespace sharedio {

// Each word is a host list, a partition or ALL. Throws InputError for a name that is none of these.
// `view` has every node, and the settings.
Names select_nodes(const Names& words, const SlurmView& view);
// Reads Slurm for it. A broken host list is refused before that.
Names select_nodes(const Names& words);

}  // namespace sharedio
