// From what an admin typed to nodes that Slurm knows.
#pragma once

#include <string>

#include "common/core/node_index.h"
#include "common/core/site_config.h"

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

struct Selected {
  Names nodes;
  SlurmView view;  // It has at least those.
};
// A few nodes of the configuration, named outright, cost no reading of the whole cluster.
Selected select_with_addresses(const Names& words, const Config& config);

// Nothing if it does not, and `error` then says why.
std::optional<SlurmView> read_if_slurm_answers(const SlurmQuery& query, std::string& error);

// By sharedio.conf alone: ALL is the nodes of every tray. Throws InputError for any other name that
// is in no tray, since it may be a partition.
Names select_without_slurm(const Names& words);

}  // namespace sharedio
