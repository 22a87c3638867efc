// A tree as text. None holds a date or a file's name, so an unchanged fabric gives no diff.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/topology/tree.h"

namespace sharedio::topology {

using BlockSizes = std::vector<std::size_t>;

// "18,72". Throws InputError unless each is the one before it times a power of two.
BlockSizes parse_block_sizes(std::string_view list);

// In nodes. Slurm 24.11 does not start with a base block size above this.
std::size_t smallest_leaf(const Tree& tree);

// topology.conf for topology/tree.
std::string format_tree(const Tree& tree);
// topology.conf for topology/block: a block for each leaf. Without `sizes`, the base size is that
// of the smallest leaf.
std::string format_blocks(const Tree& tree, BlockSizes sizes);
// topology.yaml, for Slurm 25.05 and later.
std::string format_yaml(const Tree& tree);
// For Graphviz.
std::string format_dot(const Tree& tree);

}  // namespace sharedio::topology
