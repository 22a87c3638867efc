// Random fabrics, each checked against what was generated.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "common/core/hostlist.h"
#include "common/topology/check.h"
#include "common/topology/formats.h"
#include "common/topology/site_file.h"
#include "tests/unit/topology/wiring.h"

namespace sharedio::topology {
namespace {

using NodeSet = std::set<std::string>;
using Id = Wiring::Id;

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  std::size_t roll(std::size_t least, std::size_t most) {
    return least + engine_() % (most - least + 1);
  }
  bool one_in(std::size_t n) { return roll(1, n) == 1; }

 private:
  std::mt19937 engine_;
};

// Up to three fat trees, and the sets of nodes that a right result has a switch for: the nodes of
// each leaf, of each pod and of each fabric.
class FatTrees {
 public:
  explicit FatTrees(unsigned seed) : dice_(seed) {
    for (auto n = dice_.roll(1, 3); n > 0; --n) add_fabric();
    if (dice_.one_in(2)) expect({new_node()});  // It is down.
  }

  Wiring wiring;
  Selection selection{.nodes = Names()};
  std::set<NodeSet> expected;

 private:
  std::string new_node() {
    return selection.nodes->emplace_back(fmt::format("n{:03}", selection.nodes->size()));
  }

  NodeSet expect(const NodeSet& nodes) {
    if (!nodes.empty()) expected.insert(nodes);
    return nodes;
  }

  Id new_switch() {
    const Id id = wiring.add_switch(dice_.one_in(4) ? "Quantum Mellanox Technologies"
                                                    : fmt::format("s{}", dice_.roll(1, 60)));
    if (dice_.one_in(2)) wiring.add_adapter(id, "Mellanox Technologies Aggregation Node");
    return id;
  }

  Id new_leaf(const std::vector<Id>& spines) {
    const Id leaf = new_switch();
    // All but the first cable may be missing, and any may be doubled.
    for (const Id spine : spines) {
      for (auto n = dice_.roll(spine == spines.front() ? 1 : 0, 2); n > 0; --n) {
        wiring.cable(leaf, spine);
      }
    }
    return leaf;
  }

  NodeSet maybe_add_server(Id upper) {
    if (!dice_.one_in(5)) return {};
    const auto node = new_node();
    wiring.add_hosts(upper, node);
    return expect({node});
  }

  NodeSet add_tray(Id leaf) {
    const auto client = new_node();
    const auto host = new_node();
    selection.trays.push_back({host, {client}});
    if (dice_.one_in(3)) {
      const Id inner = wiring.add_switch("", 3);
      wiring.cable(inner, leaf);
      leaf = inner;
    }
    wiring.add_hosts(leaf, dice_.one_in(2) ? host : host + "," + client);
    return {client, host};
  }

  NodeSet add_rack(const std::vector<Id>& spines) {
    std::vector<Id> rails{new_leaf(spines)};
    if (dice_.one_in(3)) rails.push_back(new_leaf(spines));
    NodeSet nodes;
    for (auto n = dice_.roll(3, 6); n > 0; --n) {
      const auto node = *nodes.insert(new_node()).first;
      const auto host = dice_.one_in(4) ? node + ".example.org" : node;
      for (std::size_t rail = 0; rail < rails.size(); ++rail) {
        wiring.add_hosts(rails[rail], host, fmt::format("mlx5_{}", 2 + 8 * rail));
      }
    }
    for (auto n = dice_.roll(0, 2); n > 0; --n) nodes.merge(add_tray(rails.front()));
    if (dice_.one_in(3)) wiring.add_adapter(rails.back(), "MT4129 ConnectX7 Mellanox Technologies");
    return expect(nodes);
  }

  NodeSet add_pod(const std::vector<Id>& spines) {
    NodeSet nodes;
    for (auto n = dice_.roll(1, 3); n > 0; --n) nodes.merge(add_rack(spines));
    // A leaf with only storage. It also reaches any spine that the others have no cable to.
    wiring.add_leaf("storage", fmt::format("oss{}-[1-4]", spines.front()), spines);
    if (dice_.one_in(3)) new_leaf(spines);
    for (const Id spine : spines) nodes.merge(maybe_add_server(spine));
    return expect(nodes);
  }

  void add_fabric() {
    const auto planes = dice_.roll(1, 3);
    std::vector<std::vector<Id>> pods(dice_.roll(1, 3));
    NodeSet nodes;
    for (auto& spines : pods) {
      while (spines.size() < planes) spines.push_back(new_switch());
      nodes.merge(add_pod(spines));
    }
    const bool full_mesh = dice_.one_in(2);
    for (auto n = pods.size() == 1 ? 0 : planes * dice_.roll(1, 2); n > 0; --n) {
      const Id core = new_switch();
      for (const auto& spines : pods) {
        for (std::size_t plane = 0; plane < planes; ++plane) {
          if (full_mesh || plane == n % planes) wiring.cable(core, spines[plane]);
        }
      }
      nodes.merge(maybe_add_server(core));
    }
    expect(nodes);
  }

  Dice dice_;
};

// The nodes below each switch of a file. Fails on whatever would stop slurmctld or make it no tree.
std::map<std::string, NodeSet> nodes_below(const std::string& file) {
  std::map<std::string, NodeSet> below;
  NodeSet placed;
  NodeSet adopted;
  for (const auto& entry : read_site_file(file, "output")) {
    EXPECT_TRUE(is_node_name(entry.name)) << entry.name;
    EXPECT_NE(entry.nodes.empty(), entry.children.empty()) << entry.name;
    NodeSet nodes(entry.nodes.begin(), entry.nodes.end());
    for (const auto& node : entry.nodes) EXPECT_TRUE(placed.insert(node).second) << node;
    for (const auto& child : entry.children) {
      EXPECT_TRUE(adopted.insert(child).second) << child;
      nodes.insert(below.at(child).begin(), below.at(child).end());  // Defined above: no cycle.
    }
    below[entry.name] = nodes;
  }
  return below;
}

TEST(RandomFabrics, AFatTreeGetsExactlyItsLeavesPodsAndIslands) {
  for (unsigned seed = 1; seed <= 200 && !HasFailure(); ++seed) {
    const FatTrees made(seed);
    const Result result(made.wiring.plain(), made.selection);
    const auto file = format_tree(result.tree);
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, file));
    std::set<NodeSet> found;
    for (const auto& [name, nodes] : nodes_below(file)) EXPECT_TRUE(found.insert(nodes).second);
    EXPECT_EQ(found, made.expected);
    EXPECT_EQ(format_tree(Result(made.wiring.plain(seed), made.selection).tree), file);
    EXPECT_EQ(format_tree(Result(made.wiring.ports(seed), made.selection).tree), file);
    for (const auto& difference : compare(read_site_file(file, "output"), result.graph,
                                          result.roster.members, result.placement, true)
                                      .differences) {
      EXPECT_EQ(difference.in_file, "alone-" + difference.name);
    }
  }
}

TEST(RandomFabrics, AnyMeshGetsATreeForEachConnectedPartOfEachSplit) {
  for (unsigned seed = 1; seed <= 300 && !HasFailure(); ++seed) {
    Dice dice(seed);
    Wiring wiring;
    std::vector<std::size_t> part(dice.roll(1, 25));
    std::iota(part.begin(), part.end(), 0);
    for (const Id id : part) wiring.add_switch(fmt::format("s{}", id));
    const auto any_switch = [&] { return dice.roll(0, part.size() - 1); };
    for (Id id = 0; id < part.size(); ++id) wiring.cable(id, id);
    for (auto n = dice.roll(0, 2 * part.size()); n > 0; --n) {
      const Id a = any_switch();
      const Id b = any_switch();
      wiring.cable(a, b);
      std::ranges::replace(part, std::size_t{part[a]}, std::size_t{part[b]});
    }
    NamedSet chosen{"x"};
    std::map<std::pair<std::size_t, bool>, NodeSet> islands;
    std::map<std::string, NodeSet> leaves;
    for (auto n = dice.roll(1, 40); n > 0; --n) {
      const auto node = fmt::format("n{}", n);
      const Id leaf = any_switch();
      const bool apart = n == 1 || dice.one_in(4);
      wiring.add_hosts(leaf, node);
      if (apart) chosen.members.push_back(node);
      islands[{part[leaf], apart}].insert(node);
      leaves[fmt::format("s{}{}", leaf, apart ? "-x" : "")].insert(node);
    }

    const Result result(wiring.plain(seed), {}, {chosen});
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, format_tree(result.tree)));
    const auto below = nodes_below(format_tree(result.tree));
    for (const auto& [name, nodes] : leaves) EXPECT_EQ(below.at(name), nodes);
    std::set<NodeSet> found;
    std::set<NodeSet> expected;
    for (const auto& top : island_tops(result.tree)) found.insert(below.at(top));
    for (const auto& [key, nodes] : islands) expected.insert(nodes);
    EXPECT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace sharedio::topology
