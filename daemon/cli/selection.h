// From what an admin typed to nodes that Slurm knows.
#pragma once

#include <string>
#include <unordered_map>

#include "common/core/slurm_facts.h"

namespace sharedio {

// Each word is a host list, a partition or ALL. Throws InputError for a name that is none of these.
// `view` has every node, and the settings.
Names select_nodes(const Names& words, const SlurmView& view);
// Reads Slurm for it. A broken host list is refused before that.
Names select_nodes(const Names& words);

// For lookups in a view of thousands of nodes. It points into the view.
using NodeIndex = std::unordered_map<std::string_view, const Node*>;
NodeIndex index_nodes(const SlurmView& view);

}  // namespace sharedio
