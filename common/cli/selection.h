// From what an admin typed to nodes that Slurm knows.
#pragma once

#include <string>

#include "common/core/node_index.h"

namespace sharedio {

// A word has what scontrol takes: host lists, NodeSets, ALL, and functions such as feature{gpu} or
// switch{leaf1}. It may also name partitions.

// Its names and functions, one by one. Throws InputError for a broken word, without asking Slurm.
Names split_selection(const Names& words);
bool is_function(const std::string& item);

// `view` has every node, and the settings. A name that Slurm lacks is an InputError.
Names select_nodes(const Names& words, const SlurmView& view);
// Reads Slurm for it.
Names select_nodes(const Names& words);
// For nodes that need not be in Slurm yet: a name that it lacks is kept.
Names select_any_nodes(const Names& words, const SlurmView& view);

}  // namespace sharedio
