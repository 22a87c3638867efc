// A fabric's mesh of switches, reduced to a tree of which hosts are near each other.
//
// The leaves are found first, and every other switch gets its distance from them as its height.
// Cables are then added from the bottom up. Whatever the cables of one height connect is a group,
// so the spines of a pod become one switch, the cores another, and there can be no cycle.
#pragma once

#include <optional>
#include <vector>

#include "common/topology/graph.h"

namespace sharedio::topology {

using GroupId = std::size_t;

// The first groups are the hosts of each switch, and have the switch's own number.
struct Group {
  std::optional<GroupId> parent;
  std::vector<SwitchId> switches;  // Of a later group: those that join its children. Sorted.
};

// For each switch. A leaf has 0.
std::vector<std::size_t> find_heights(const Graph& graph);

std::vector<Group> find_groups(const Graph& graph);

}  // namespace sharedio::topology
