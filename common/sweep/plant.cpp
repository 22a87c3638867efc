#include "common/sweep/plant.h"

#include <fmt/core.h>

#include <set>

#include "common/core/error.h"
#include "common/topology/description.h"
#include "common/topology/hierarchy.h"

namespace sharedio::sweep {
namespace {

using namespace topology;

bool is_virtual(const Plant& plant, Guid guid) {
  return plant.whole(plant.switch_of(guid)).at.guid != guid;
}

// A leaf whose nodes are all off is as far from them as a core. But all its spines are of one pod.
void lower_empty_leaves(Plant& plant) {
  for (SwitchId id = 0; id < plant.heights.size(); ++id) {
    const auto& spines = plant.graph.switches[id].neighbours;
    if (plant.heights[id] != 2 || !std::ranges::all_of(spines, [&](SwitchId spine) {
          return plant.heights[spine] == 1 && plant.pods[spine] == plant.pods[spines.front()];
        }))
      continue;
    const auto has_them_all = [&](SwitchId leaf) {
      return plant.heights[leaf] == 0 &&
             std::ranges::includes(plant.graph.switches[leaf].neighbours, spines);
    };
    if (spines.size() < 2 ||
        std::ranges::none_of(plant.graph.switches[spines.front()].neighbours, has_them_all))
      continue;
    plant.heights[id] = 0;
    plant.pods[id] = plant.pods[spines.front()];
  }
}

// For each adapter.
std::vector<Names> find_users(Plant& plant, const Selection& selection) {
  std::vector<Names> users(plant.fabric.adapters.size());
  try {
    for (const auto& member : make_roster(plant.fabric, plant.graph, selection).members) {
      for (const auto adapter : member.adapters) users[adapter].push_back(member.name);
      for (const SwitchId leaf : std::set(member.leaves.begin(), member.leaves.end()))
        plant.nodes_on[leaf].push_back(member.name);
    }
  } catch (const InputError&) {
    // Its cables can be judged though no adapter has a name.
  }
  return users;
}

void add_adapters(Plant& plant, std::vector<Names> users, std::map<Guid, Names>& behind_virtual) {
  for (std::size_t i = 0; i < users.size(); ++i) {
    const AdapterPort& adapter = plant.fabric.adapters[i];
    if (read_description(adapter.description).kind == Description::Kind::aggregation_node) continue;
    const bool is_inside = is_virtual(plant, adapter.at.guid);
    for (const auto& node : users[i]) {
      plant.links_of_node[node].push_back(plant.links.size());
      if (is_inside && !contains(behind_virtual[adapter.at.guid], node))
        behind_virtual[adapter.at.guid].push_back(node);
    }
    plant.links.push_back(
        {.kind = is_inside ? Link::Kind::inside : Link::Kind::adapter,
         .lower = {{adapter.port_guid, adapter.number}, printable(adapter.description), false},
         .upper = plant.end_at(adapter.at),
         .upper_switch = plant.graph.leaf_of[i],
         .rate = adapter.rate,
         .nodes = std::move(users[i])});
  }
}

void add_cables(Plant& plant, std::map<Guid, Names>& behind_virtual) {
  const auto rank = [&](SwitchPort port) {
    const SwitchId id = plant.switch_of(port.guid);
    return std::tuple(!is_virtual(plant, port.guid), plant.heights[id], id, port.number);
  };
  for (const auto& [from, to, rate] : plant.fabric.cables) {
    if (rank(from) > rank(to)) continue;
    const bool is_trays = is_virtual(plant, from.guid);
    plant.links.push_back({.kind = is_trays ? Link::Kind::adapter : Link::Kind::uplink,
                           .lower = plant.end_at(from),
                           .upper = plant.end_at(to),
                           .lower_switch = plant.switch_of(from.guid),
                           .upper_switch = plant.switch_of(to.guid),
                           .rate = rate,
                           .nodes = is_trays ? std::move(behind_virtual[from.guid]) : Names()});
  }
}

}  // namespace

std::string describe(const End& end) {
  const std::string name = end.name.empty() ? fmt::format("{:#018x}", end.at.guid) : end.name;
  return end.at.number == 0 ? name : fmt::format("{} port {}", name, end.at.number);
}

End Plant::end_at(SwitchPort port) const {
  const std::size_t chip = fabric.index_of(port.guid);
  const Vertex& vertex = graph.switches[graph.id_of[chip]];
  return {port, vertex.chip == chip ? vertex.name : printable(fabric.switches[chip].description)};
}

bool Plant::has_switch(Guid guid) const {
  return std::ranges::binary_search(fabric.switches, guid, {}, &Switch::guid);
}

const Link* Plant::link_from(SwitchPort port) const {
  const auto found = link_at.find(port);
  return found == link_at.end() ? nullptr : &links[found->second];
}

Names Plant::nodes_below(SwitchId id) const {
  std::set<std::string> nodes;
  std::set<SwitchId> seen{id};
  for (std::vector<SwitchId> left{id}; !left.empty();) {
    const SwitchId next = left.back();
    left.pop_back();
    nodes.insert(nodes_on[next].begin(), nodes_on[next].end());
    for (const SwitchId other : graph.switches[next].neighbours) {
      if (heights[other] < heights[next] && seen.insert(other).second) left.push_back(other);
    }
  }
  return {nodes.begin(), nodes.end()};
}

Names Plant::nodes_behind(const Link& link) const {
  return link.kind == Link::Kind::uplink ? nodes_below(link.lower_switch) : link.nodes;
}

std::map<std::string, std::string> Plant::leaves() const {
  std::map<std::string, std::string> found;
  for (SwitchId id = 0; id < nodes_on.size(); ++id) {
    for (const auto& node : nodes_on[id]) found.emplace(node, graph.switches[id].name);
  }
  return found;
}

Selection selection_for(const std::vector<Tray>& trays, const std::vector<Node>& nodes) {
  Selection selection{.trays = trays};
  if (nodes.empty()) return selection;
  Names& names = selection.nodes.emplace();
  for (const auto& node : nodes) {
    names.push_back(node.name);
    if (!node.hostname.empty()) selection.hostnames[node.name] = node.hostname;
  }
  return selection;
}

Plant make_plant(Fabric fabric, const Selection& selection) {
  Plant plant{.fabric = std::move(fabric)};
  plant.graph = make_graph(plant.fabric);
  plant.strays = cut_strays(plant.fabric, plant.graph).strays;
  plant.heights = find_heights(plant.graph);
  plant.pods = find_pods(plant.graph, plant.heights);
  lower_empty_leaves(plant);
  plant.nodes_on.resize(plant.heights.size());
  std::map<Guid, Names> behind_virtual;
  add_adapters(plant, find_users(plant, selection), behind_virtual);
  add_cables(plant, behind_virtual);
  for (std::size_t i = 0; i < plant.links.size(); ++i)
    plant.link_at[plant.links[i].lower.at] = plant.link_at[plant.links[i].upper.at] = i;
  return plant;
}

}  // namespace sharedio::sweep
