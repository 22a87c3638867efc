// A pod is the leaves that share their spines. One uplink in the wrong pod would make two pods one.
#pragma once

#include "common/topology/graph.h"

namespace sharedio::topology {

struct Stray {
  SwitchId leaf;
  SwitchId spine;
  bool joins_leaves = false;  // `spine` is another leaf.
};

struct Pods {
  std::vector<Stray> strays;
  std::vector<SwitchId> bridges;  // Leaves that join pods, with none as clearly their own.
};

// Takes the strays out of the graph's neighbours. A cable that alone joins two parts is no stray.
Pods cut_strays(const Fabric& fabric, Graph& graph);

// For each leaf and spine, a number that it shares with the others of its pod.
std::vector<std::size_t> find_pods(const Graph& graph, const std::vector<std::size_t>& heights);

}  // namespace sharedio::topology
