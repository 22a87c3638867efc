// Compares a site's topology with the fabric.
//
// Sites name their switches freely, so a leaf of the file is taken to be the real switch of its
// name, or else the one that most of its nodes are on. Any of a node's adapters counts.
#pragma once

#include <string>
#include <vector>

#include "common/topology/tree.h"

namespace sharedio::topology {

struct Difference {
  enum class Kind {
    moved,
    missing_from_file,
    missing_from_fabric,
    repeated,          // It is under more than one leaf of the file.
    not_joined,        // A switch of the file, over leaves that no cable joins.
    wrong_pod,         // A leaf, which the file has with the leaves of another pod.
    undefined_switch,  // Not a node: a child that the file never defines, which stops slurmctld.
  };
  Kind kind;
  std::string name;
  std::string in_file;    // The switch that the file has it under.
  std::string on_fabric;  // The switch that it is plugged into.

  bool operator==(const Difference&) const = default;
};

struct Comparison {
  std::vector<Difference> differences;  // By kind, then by name.
  Names ignored;                        // In the file, but not among the nodes.
};

// With `closed`, the members are all the nodes there are. Without it, a node that only the file
// has is missing from the fabric.
Comparison compare(const Tree& site, const Graph& graph, const std::vector<Member>& members,
                   const Placement& placement, bool closed);

// Puts each node that is not on the fabric on the real switch of its leaf in the file, if that
// switch is there. Returns those nodes.
Names keep_places(const Tree& site, Graph& graph, std::vector<Member>& members,
                  Placement& placement);

}  // namespace sharedio::topology
