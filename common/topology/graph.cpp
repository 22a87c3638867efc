#include "common/topology/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "common/core/hostlist.h"
#include "common/topology/description.h"
#include "common/topology/disjoint_sets.h"

namespace sharedio::topology {
namespace {

constexpr unsigned smallest_real_switch = 8;  // Ports.
constexpr std::size_t max_hosts_on_an_adapter = 4;
constexpr std::size_t nodes_in_a_tray = 2;

// What is plugged into one of Fabric::switches.
struct Use {
  std::size_t hosts = 0;
  std::size_t cables = 0;
  std::size_t peer = 0;  // At the end of the last cable.
};

// The ends of each cable, once, as positions in Fabric::switches.
using Cables = std::vector<std::pair<std::size_t, std::size_t>>;

Cables index_cables(const Fabric& fabric) {
  Cables cables;
  for (const auto& [from, to, rate] : fabric.cables) {
    if (from < to) cables.emplace_back(fabric.index_of(from.guid), fabric.index_of(to.guid));
  }
  return cables;
}

std::vector<Use> count_uses(const Fabric& fabric, const Cables& cables) {
  std::vector<Use> uses(fabric.switches.size());
  for (const auto& [a, b] : cables) {
    uses[a] = {.cables = uses[a].cables + 1, .peer = b};
    uses[b] = {.cables = uses[b].cables + 1, .peer = a};
  }
  for (const auto& adapter : fabric.adapters) {
    if (read_description(adapter.description).kind == Description::Kind::aggregation_node) continue;
    ++uses[fabric.index_of(adapter.at.guid)].hosts;
  }
  return uses;
}

// A shared adapter may show as a switch: its one cable, and a port for each node.
bool looks_virtual(const Fabric& fabric, const Switch& chip, const Use& use) {
  if (use.cables != 1 || use.hosts > max_hosts_on_an_adapter) return false;
  if (describes_virtual_switch(chip.description)) return true;
  if (chip.ports >= fabric.switches[use.peer].ports) return false;
  return chip.ports < smallest_real_switch ||
         (chip.ports == smallest_real_switch && use.hosts <= nodes_in_a_tray);
}

// For each switch, itself if it is real, and otherwise the one that its cable leads to.
std::vector<std::size_t> find_real_switches(const Fabric& fabric, const std::vector<Use>& uses) {
  const auto is_virtual = [&](std::size_t i) {
    return looks_virtual(fabric, fabric.switches[i], uses[i]);
  };
  std::vector<std::size_t> real(uses.size());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    real[i] = is_virtual(i) && !is_virtual(uses[i].peer) ? uses[i].peer : i;
  }
  return real;
}

// Switches that share a name all get their GUID after it, so no name depends on an order.
Names name_switches(const Fabric& fabric, const std::vector<std::size_t>& chosen) {
  Names names;
  for (const auto i : chosen) names.push_back(switch_name(fabric.switches[i].description));
  // Again and again, because a description can spell the name that another switch has just got.
  std::vector<bool> has_guid(names.size());
  for (bool changed = true; changed;) {
    changed = false;
    std::unordered_map<std::string, std::size_t> bearers;
    for (const auto& name : names) ++bearers[lower(name)];
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (has_guid[i] || (!names[i].empty() && bearers[lower(names[i])] == 1)) continue;
      names[i] = fmt::format("{}-{:016x}", names[i].empty() ? "sw" : names[i],
                             fabric.switches[chosen[i]].guid);
      has_guid[i] = changed = true;
    }
  }
  return names;
}

}  // namespace

Graph make_graph(const Fabric& fabric) {
  const Cables cables = index_cables(fabric);
  const auto uses = count_uses(fabric, cables);
  const auto real = find_real_switches(fabric, uses);
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < real.size(); ++i) {
    if (real[i] == i) chosen.push_back(i);
  }
  const Names names = name_switches(fabric, chosen);
  std::vector<std::size_t> order(chosen.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](auto a, auto b) { return node_name_less(names[a], names[b]); });

  Graph graph{.virtual_switches = real.size() - chosen.size()};
  std::vector<SwitchId> ids(real.size());
  for (const auto i : order) {
    ids[chosen[i]] = graph.switches.size();
    graph.switches.push_back({.name = names[i], .chip = chosen[i]});
  }
  for (std::size_t i = 0; i < real.size(); ++i) {
    ids[i] = ids[real[i]];
    graph.switches[ids[i]].hosts += uses[i].hosts;
  }
  for (const auto& adapter : fabric.adapters) {
    graph.leaf_of.push_back(ids[fabric.index_of(adapter.at.guid)]);
  }

  DisjointSets fabrics(graph.switches.size());
  for (const auto& [a, b] : cables) {
    if (ids[a] == ids[b]) continue;
    graph.switches[ids[a]].neighbours.push_back(ids[b]);
    graph.switches[ids[b]].neighbours.push_back(ids[a]);
    fabrics.join(ids[a], ids[b]);
  }
  for (SwitchId id = 0; id < graph.switches.size(); ++id) {
    auto& neighbours = graph.switches[id].neighbours;
    std::ranges::sort(neighbours);
    neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
    graph.switches[id].fabric = fabrics.find(id);
  }
  graph.id_of = std::move(ids);
  return graph;
}

}  // namespace sharedio::topology
