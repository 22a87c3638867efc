#include "common/topology/pods.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/topology/disjoint_sets.h"
#include "common/topology/hierarchy.h"

namespace sharedio::topology {
namespace {

using Uplink = std::pair<SwitchId, SwitchId>;

// An uplink is odd if most of the other leaves on its spine have other spines than its own leaf.
std::set<Uplink> odd_uplinks(const Graph& graph, const std::vector<std::size_t>& heights) {
  std::vector<std::vector<SwitchId>> across(heights.size());  // A leaf's spines, and the reverse.
  for (SwitchId id = 0; id < heights.size(); ++id) {
    for (const SwitchId other : graph.switches[id].neighbours) {
      if (heights[id] + heights[other] == 1) across[id].push_back(other);
    }
  }
  std::set<Uplink> odd;
  std::vector<std::size_t> shared(heights.size());
  for (SwitchId leaf = 0; leaf < heights.size(); ++leaf) {
    if (heights[leaf] != 0) continue;
    const auto each_other = [&](const auto& visit) {
      for (const SwitchId spine : across[leaf]) std::ranges::for_each(across[spine], visit);
    };
    each_other([&](SwitchId other) { ++shared[other]; });
    const auto is_like = [&](SwitchId other) {
      return other != leaf &&
             2 * shared[other] > std::min(across[leaf].size(), across[other].size());
    };
    for (const SwitchId spine : across[leaf]) {
      if (2 * std::ranges::count_if(across[spine], is_like) + 1 < std::ssize(across[spine]))
        odd.emplace(leaf, spine);
    }
    each_other([&](SwitchId other) { shared[other] = 0; });
  }
  return odd;
}

// The sets that the cables up to that height connect, but for these.
DisjointSets connect_without(const std::set<Uplink>& cut, const Graph& graph,
                             const std::vector<std::size_t>& heights, std::size_t height) {
  DisjointSets sets(heights.size());
  for (SwitchId id = 0; id < heights.size(); ++id) {
    for (const SwitchId other : graph.switches[id].neighbours) {
      if (heights[id] <= height && heights[id] <= heights[other] && !cut.contains({id, other}))
        sets.join(id, other);
    }
  }
  return sets;
}

void cut(const Stray& stray, Graph& graph) {
  std::erase(graph.switches[stray.leaf].neighbours, stray.spine);
  std::erase(graph.switches[stray.spine].neighbours, stray.leaf);
}

// Either would pass for the other's spine. Each has spines, and no other neighbour with hosts.
std::vector<Stray> cut_between_leaves(Graph& graph) {
  const auto has_hosts = [&](SwitchId id) { return graph.switches[id].hosts > 0; };
  const auto is_leaf = [&](SwitchId id) {
    const auto& neighbours = graph.switches[id].neighbours;
    return has_hosts(id) && neighbours.size() > 2 &&
           std::ranges::count_if(neighbours, has_hosts) == 1;
  };
  std::set<Uplink> pairs;
  for (SwitchId id = 0; id < graph.switches.size(); ++id) {
    if (!is_leaf(id)) continue;
    const SwitchId other = *std::ranges::find_if(graph.switches[id].neighbours, has_hosts);
    if (is_leaf(other)) pairs.emplace(id, other);
  }
  if (pairs.empty()) return {};
  auto parts = connect_without(pairs, graph, std::vector<std::size_t>(graph.switches.size()), 0);
  std::vector<Stray> strays;
  for (const auto& [a, b] : pairs) {
    if (a < b && parts.find(a) == parts.find(b)) cut(strays.emplace_back(Stray{a, b, true}), graph);
  }
  return strays;
}

}  // namespace

Pods cut_strays(const Fabric& fabric, Graph& graph) {
  Pods found{.strays = cut_between_leaves(graph)};
  const auto heights = find_heights(graph);
  const auto odd = odd_uplinks(graph, heights);
  if (odd.empty()) return found;
  auto pods = connect_without(odd, graph, heights, 0);
  auto parts = connect_without(odd, graph, heights, SIZE_MAX);
  std::set<std::size_t> with_leaves;
  for (SwitchId id = 0; id < heights.size(); ++id) {
    if (heights[id] == 0) with_leaves.insert(pods.find(id));
  }
  std::map<SwitchId, std::map<std::size_t, std::size_t>> cables;  // By leaf, and by pod.
  for (const auto& [leaf, spine] : odd) cables[leaf];
  for (const auto& cable : fabric.cables) {
    const SwitchId leaf = graph.id_of[fabric.index_of(cable.from.guid)];
    const SwitchId spine = graph.id_of[fabric.index_of(cable.to.guid)];
    if (cables.contains(leaf) && heights[spine] == 1 && with_leaves.contains(pods.find(spine)))
      ++cables[leaf][pods.find(spine)];
  }
  for (const auto& [leaf, by_pod] : cables) {
    if (by_pod.size() < 2) continue;
    const auto own = std::ranges::max_element(by_pod, {}, [](auto& entry) { return entry.second; });
    std::size_t all = 0;
    for (const auto& [pod, count] : by_pod) all += count;
    if (2 * own->second <= all) {
      found.bridges.push_back(leaf);
      continue;
    }
    for (const SwitchId spine : graph.switches[leaf].neighbours) {
      const auto pod = pods.find(spine);
      if (pod != own->first && by_pod.contains(pod) && parts.find(spine) == parts.find(own->first))
        found.strays.push_back({leaf, spine});
    }
  }
  for (const auto& stray : found.strays) cut(stray, graph);
  return found;
}

std::vector<std::size_t> find_pods(const Graph& graph, const std::vector<std::size_t>& heights) {
  auto sets = connect_without({}, graph, heights, 0);
  std::vector<std::size_t> pods(heights.size());
  for (SwitchId id = 0; id < pods.size(); ++id) pods[id] = sets.find(id);
  return pods;
}

}  // namespace sharedio::topology
