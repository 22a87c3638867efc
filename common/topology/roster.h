// Which nodes belong in the file, and which of the fabric's adapters are theirs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/core/tray.h"
#include "common/topology/graph.h"

namespace sharedio::topology {

struct Selection {
  std::optional<Names> nodes;                    // Without it, the hosts that the fabric shows.
  std::map<std::string, std::string> hostnames;  // NodeHostname, by node.
  Names known;                                   // Without `nodes`, these belong too.
  Names ethernet;                                // Nodes that are not expected on the fabric.
  std::vector<Tray> trays;
  Names adapters;  // Shell patterns, of which an adapter's label must match one. None: all do.
  Names suffixes;  // To drop from a host's name. None: everything from the first dot.
};

struct Member {
  std::string name;
  std::vector<SwitchId> leaves;       // Of each adapter that passed the filter, by its label.
  std::vector<std::size_t> adapters;  // Those that it uses, in Fabric::adapters.
  bool ethernet = false;
  bool filtered = false;  // The filter refused one of its adapters.
};

struct LeftOut {
  std::size_t aggregation_nodes = 0;
  Names unnamed;   // Adapters with no usable host name, as "0x<GUID> on <switch>".
  Names unknown;   // Hosts that are not among the nodes.
  Names filtered;  // Hosts with no adapter that passed the filter.
};

struct Roster {
  std::vector<Member> members;  // Sorted as text. The nodes of a tray have the same leaves.
  Names contradictions;         // Unless it is named here.
  LeftOut left_out;
};

// Throws InputError if no node is left, or if the filter matches no adapter.
Roster make_roster(const Fabric& fabric, const Graph& graph, const Selection& selection);

}  // namespace sharedio::topology
