#include "common/topology/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/topology/hierarchy.h"

namespace sharedio::topology {
namespace {

// Hands out names that no real switch and no earlier caller has.
class Namer {
 public:
  explicit Namer(const Graph& graph) {
    for (const auto& chip : graph.switches) taken_[lower(chip.name)] = 1;
  }

  std::string invent(const std::string& wish) {
    std::string name = wish.substr(0, max_node_name_length);
    auto& uses = taken_[lower(name)];
    if (uses++ == 0) return name;
    for (;; ++uses) {
      const auto tail = fmt::format("_{}", uses);
      name = wish.substr(0, max_node_name_length - tail.size()) + tail;
      if (taken_.try_emplace(lower(name), 1).second) return name;
    }
  }

 private:
  std::unordered_map<std::string, std::size_t> taken_;
};

// The nodes that the splits keep together, by leaf.
struct Part {
  std::string suffix;
  std::map<GroupId, Names> nodes;
};

// For each member, the splits that hold it.
std::vector<std::vector<std::size_t>> match_splits(const std::vector<Member>& members,
                                                   const std::vector<NamedSet>& splits) {
  std::vector<std::vector<std::size_t>> holders(members.size());
  for (std::size_t split = 0; split < splits.size(); ++split) {
    std::unordered_set<std::string> listed;
    for (const auto& node : splits[split].members) listed.insert(lower(node));
    bool used = false;
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (!listed.contains(lower(members[i].name))) continue;
      holders[i].push_back(split);
      used = true;
    }
    if (!used) {
      throw InputError(fmt::format("the split '{}' holds none of the nodes", splits[split].name));
    }
  }
  return holders;
}

class Builder {
 public:
  explicit Builder(const Graph& graph)
      : graph_(graph), groups_(find_groups(graph)), namer_(graph) {}

  void add_part(const Part& part) {
    children_.clear();
    std::vector<GroupId> tops;
    for (const auto& [leaf, nodes] : part.nodes) {
      for (GroupId group = leaf;;) {
        const auto parent = groups_[group].parent;
        auto& siblings = parent ? children_[*parent] : tops;
        siblings.push_back(group);
        if (!parent || siblings.size() > 1) break;
        group = *parent;
      }
    }
    for (const GroupId top : tops) add_group(top, part);
  }

  void add_alone(const std::string& node) {
    tree_.push_back({.name = namer_.invent(std::string(alone_prefix) + node), .nodes = {node}});
  }

  Tree take_tree() { return std::move(tree_); }

 private:
  std::string real_name(SwitchId id, const Part& part) {
    const std::string& name = graph_.switches[id].name;
    return part.suffix.empty() ? name : namer_.invent(name + part.suffix);
  }

  // Returns the name under which the group's nodes are found.
  std::string add_group(GroupId group, const Part& part) {
    if (const auto leaf = part.nodes.find(group); leaf != part.nodes.end()) {
      return tree_.emplace_back(TreeSwitch{real_name(group, part), leaf->second}).name;
    }
    TreeSwitch entry;
    for (const GroupId child : children_.at(group))
      entry.children.push_back(add_group(child, part));
    if (entry.children.size() == 1) return entry.children.front();

    const auto& switches = groups_[group].switches;
    if (switches.empty()) {
      entry.name = namer_.invent(entry.children.front() + "-group");
    } else if (switches.size() == 1 && graph_.switches[switches.front()].hosts == 0) {
      entry.name = real_name(switches.front(), part);
    } else {
      entry.name = namer_.invent(graph_.switches[switches.front()].name + "-group" + part.suffix);
      for (const SwitchId id : switches) entry.stands_for.push_back(graph_.switches[id].name);
    }
    return tree_.emplace_back(std::move(entry)).name;
  }

  const Graph& graph_;
  std::vector<Group> groups_;
  Namer namer_;
  std::map<GroupId, std::vector<GroupId>> children_;  // Those with nodes of the current part.
  Tree tree_;
};

}  // namespace

Tree make_tree(const Graph& graph, const std::vector<Member>& members, const Placement& placement,
               const std::vector<NamedSet>& splits) {
  const auto holders = match_splits(members, splits);
  std::map<std::vector<std::size_t>, Part> parts;
  Names alone;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const auto leaf = placement[i];
    (leaf ? parts[holders[i]].nodes[*leaf] : alone).push_back(members[i].name);
  }
  Builder builder(graph);
  for (auto& [held_by, part] : parts) {
    for (const auto split : held_by) part.suffix += "-" + splits[split].name;
    builder.add_part(part);
  }
  std::ranges::sort(alone, node_name_less);
  for (const auto& node : alone) builder.add_alone(node);
  return builder.take_tree();
}

void add_join(Tree& tree, const NamedSet& join) {
  std::unordered_map<std::string, const std::string*> known;
  for (const auto& entry : tree) known[lower(entry.name)] = &entry.name;
  if (known.contains(lower(join.name))) {
    throw InputError(fmt::format("cannot join under '{}': a switch has that name", join.name));
  }
  for (const auto& entry : tree) {
    for (const auto& node : entry.nodes) known.try_emplace(lower(node), &entry.name);
  }
  Names children;
  for (const auto& member : join.members) {
    if (const auto found = known.find(lower(member)); found != known.end()) {
      children.push_back(*found->second);
    } else if (lower(member) == "all") {
      std::ranges::move(island_tops(tree), std::back_inserter(children));
    } else {
      throw InputError(fmt::format("cannot join '{}': no switch or node has that name", member));
    }
  }
  std::ranges::sort(children, node_name_less);
  children.erase(std::unique(children.begin(), children.end()), children.end());
  tree.push_back({.name = join.name, .children = std::move(children)});
}

Names island_tops(const Tree& tree) {
  std::unordered_set<std::string_view> children;
  for (const auto& entry : tree) children.insert(entry.children.begin(), entry.children.end());
  Names tops;
  for (const auto& entry : tree) {
    if (!children.contains(entry.name)) tops.push_back(entry.name);
  }
  return tops;
}

}  // namespace sharedio::topology
