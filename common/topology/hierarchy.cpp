#include "common/topology/hierarchy.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/topology/disjoint_sets.h"

namespace sharedio::topology {
namespace {

// Far above any fat tree. It keeps a long chain of switches from becoming a deep tree.
constexpr std::size_t max_height = 8;

// The switches with hosts, those most like a leaf first: many hosts and few neighbours.
std::vector<SwitchId> leaf_candidates(const Graph& graph) {
  const auto likeness = [&](SwitchId id) {
    const Vertex& chip = graph.switches[id];
    // A small switch that hangs off a leaf must not make that leaf look like a spine.
    if (chip.neighbours.size() == 1 && graph.switches[chip.neighbours[0]].hosts > chip.hosts) {
      return 0.0;
    }
    return static_cast<double>(chip.hosts) / static_cast<double>(chip.neighbours.size() + 1);
  };
  std::vector<SwitchId> candidates;
  for (SwitchId id = 0; id < graph.switches.size(); ++id) {
    if (graph.switches[id].hosts > 0) candidates.push_back(id);
  }
  std::ranges::stable_sort(candidates, std::greater(), likeness);
  return candidates;
}

// Hosts alone do not make a leaf, since sites plug servers into spines and cores. A spine is next
// to a leaf. A core has fewer hosts than the leaves of the pods that it joins.
std::vector<SwitchId> find_leaves(const Graph& graph) {
  std::vector<SwitchId> leaves;
  std::vector<bool> is_spine(graph.switches.size());
  DisjointSets pods(graph.switches.size());
  std::vector<std::size_t> fullest_leaf(graph.switches.size());  // By pod.
  for (const SwitchId id : leaf_candidates(graph)) {
    if (is_spine[id]) continue;
    const Vertex& chip = graph.switches[id];
    std::set<std::size_t> fuller_pods;
    std::size_t fullest = chip.hosts;
    for (const SwitchId neighbour : chip.neighbours) {
      const auto pod = pods.find(neighbour);
      if (fullest_leaf[pod] > chip.hosts) fuller_pods.insert(pod);
      fullest = std::max(fullest, fullest_leaf[pod]);
    }
    if (fuller_pods.size() > 1) continue;
    leaves.push_back(id);
    for (const SwitchId neighbour : chip.neighbours) {
      is_spine[neighbour] = true;
      pods.join(id, neighbour);
    }
    fullest_leaf[pods.find(id)] = fullest;
  }
  return leaves;
}

class Grouper {
 public:
  explicit Grouper(const Graph& graph)
      : graph_(graph),
        heights_(find_heights(graph)),
        connected_(graph.switches.size()),
        groups_(graph.switches.size()) {
    for (SwitchId id = 0; id < graph.switches.size(); ++id) {
      if (graph.switches[id].hosts > 0) tops_[id] = id;
    }
  }

  // Adds the cables that lead up from, or along, this height.
  void climb(std::size_t height) {
    const auto joiners = find_joiners(height + 1);
    for (SwitchId id = 0; id < heights_.size(); ++id) {
      if (heights_[id] != height) continue;
      for (const SwitchId neighbour : graph_.switches[id].neighbours)
        connected_.join(id, neighbour);
    }
    std::map<std::size_t, std::vector<GroupId>> met;
    for (const auto& [set, top] : tops_) met[connected_.find(set)].push_back(top);
    tops_.clear();
    const GroupId first_new = groups_.size();
    for (const auto& [set, children] : met) {
      tops_[set] = children.size() == 1 ? children.front() : groups_.size();
      if (children.size() == 1) continue;
      for (const GroupId child : children) groups_[child].parent = groups_.size();
      groups_.emplace_back();
    }
    for (const SwitchId id : joiners) {
      const GroupId top = tops_.at(connected_.find(id));
      if (top >= first_new) groups_[top].switches.push_back(id);
    }
  }

  std::vector<Group> take_groups() { return std::move(groups_); }

 private:
  // The switches of this height that join two groups. A leaf with no hosts is as high as a core,
  // but joins nothing.
  std::vector<SwitchId> find_joiners(std::size_t height) {
    std::vector<SwitchId> joiners;
    for (SwitchId id = 0; id < heights_.size(); ++id) {
      if (heights_[id] != height) continue;
      std::set<std::size_t> below;
      if (graph_.switches[id].hosts > 0) below.insert(id);
      for (const SwitchId neighbour : graph_.switches[id].neighbours) {
        const auto set = connected_.find(neighbour);
        if (heights_[neighbour] < height && tops_.contains(set)) below.insert(set);
      }
      if (below.size() > 1) joiners.push_back(id);
    }
    return joiners;
  }

  const Graph& graph_;
  std::vector<std::size_t> heights_;
  DisjointSets connected_;
  std::map<std::size_t, GroupId> tops_;  // The highest group of each connected set with hosts.
  std::vector<Group> groups_;
};

}  // namespace

std::vector<std::size_t> find_heights(const Graph& graph) {
  std::vector<std::size_t> heights(graph.switches.size(), max_height);
  std::vector<SwitchId> queue = find_leaves(graph);
  for (const SwitchId leaf : queue) heights[leaf] = 0;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const SwitchId id = queue[next];
    for (const SwitchId neighbour : graph.switches[id].neighbours) {
      if (heights[neighbour] <= heights[id] + 1) continue;
      heights[neighbour] = heights[id] + 1;
      queue.push_back(neighbour);
    }
  }
  return heights;
}

std::vector<Group> find_groups(const Graph& graph) {
  Grouper grouper(graph);
  for (std::size_t height = 0; height <= max_height; ++height) grouper.climb(height);
  return grouper.take_groups();
}

}  // namespace sharedio::topology
