#include "common/topology/placement.h"

#include <algorithm>
#include <tuple>

namespace sharedio::topology {

Placement place(const Graph& graph, const std::vector<Member>& members) {
  const auto fabric_of = [&](SwitchId leaf) { return graph.switches[leaf].fabric; };
  std::vector<std::size_t> adapters(graph.switches.size());  // By fabric.
  std::vector<std::size_t> switches(graph.switches.size());
  for (const auto& member : members) {
    for (const SwitchId leaf : member.leaves) ++adapters[fabric_of(leaf)];
  }
  for (const auto& chip : graph.switches) ++switches[chip.fabric];
  const auto fabric_rank = [&](SwitchId leaf) {
    const SwitchId fabric = fabric_of(leaf);
    return std::tuple(adapters[fabric], switches[fabric], graph.switches.size() - fabric);
  };

  std::vector<std::size_t> votes(graph.switches.size());
  for (const auto& member : members) {
    if (!member.leaves.empty()) ++votes[*std::ranges::max_element(member.leaves, {}, fabric_rank)];
  }
  const auto rank = [&](SwitchId leaf) {
    return std::tuple(fabric_rank(leaf), votes[leaf], graph.switches.size() - leaf);
  };

  Placement placement;
  for (const auto& member : members) {
    auto& leaf = placement.emplace_back();
    if (!member.leaves.empty()) leaf = *std::ranges::max_element(member.leaves, {}, rank);
  }
  return placement;
}

}  // namespace sharedio::topology
