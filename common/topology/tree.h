// The switches that Slurm is told about: the fabric's hierarchy, cut down to the nodes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/topology/placement.h"

namespace sharedio::topology {

// What the leaf of a node that is not on the fabric is called, before the node's name.
inline constexpr std::string_view alone_prefix = "alone-";

// It has nodes or children, never both and never neither.
struct TreeSwitch {
  std::string name;
  Names nodes;
  Names children;
  Names stands_for;  // The real switches, where it takes the place of several.
};

// Children come before their parents, and neighbours stand together.
using Tree = std::vector<TreeSwitch>;

struct NamedSet {
  std::string name;
  Names members;
};

// Two nodes share an island only if each of `splits` holds both or neither. Throws InputError if a
// split holds none of the nodes.
Tree make_tree(const Graph& graph, const std::vector<Member>& members, const Placement& placement,
               const std::vector<NamedSet>& splits);

// Adds a switch above these: switches, nodes (for their leaves), or "all" (for every island).
// Throws InputError if its name is taken or a member is unknown.
void add_join(Tree& tree, const NamedSet& join);

// The switches with no parent.
Names island_tops(const Tree& tree);

}  // namespace sharedio::topology
