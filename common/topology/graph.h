// The real switches of a fabric, each with a name of its own, and which of them are neighbours.
#pragma once

#include <string>
#include <vector>

#include "common/topology/fabric.h"

namespace sharedio::topology {

// A position in Graph::switches. They are sorted by name, so it also settles ties.
using SwitchId = std::size_t;

struct Vertex {
  std::string name;
  std::size_t chip = 0;              // Its place in Fabric::switches.
  std::vector<SwitchId> neighbours;  // Sorted, each once.
  std::size_t hosts = 0;             // Adapter ports, named or not, but no aggregation nodes.
  SwitchId fabric = 0;               // The first of the switches that it can reach.
};

struct Graph {
  std::vector<Vertex> switches;
  std::vector<SwitchId> leaf_of;     // For each of Fabric::adapters.
  std::vector<SwitchId> id_of;       // For each of Fabric::switches.
  std::size_t virtual_switches = 0;  // Left out. Their adapters count as on the switch above.
};

Graph make_graph(const Fabric& fabric);

}  // namespace sharedio::topology
