#include "common/topology/check.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "common/core/hostlist.h"
#include "common/topology/hierarchy.h"
#include "common/topology/pods.h"

namespace sharedio::topology {
namespace {

using Kind = Difference::Kind;

// A leaf of the file.
struct SiteLeaf {
  const TreeSwitch* entry;
  std::vector<std::size_t> members;
  std::optional<SwitchId> real;
};

class Comparer {
 public:
  Comparer(const Graph& graph, const std::vector<Member>& members, const Placement& placement)
      : graph_(graph), members_(members), placement_(placement), listed_(members.size()) {
    for (std::size_t i = 0; i < members.size(); ++i) member_index_[lower(members[i].name)] = i;
  }

  void add_leaf(const TreeSwitch& entry, bool closed) {
    SiteLeaf& leaf = leaves_.emplace_back(SiteLeaf{&entry});
    for (const auto& node : entry.nodes) {
      const auto found = member_index_.find(lower(node));
      if (found == member_index_.end()) {
        if (closed) result_.ignored.push_back(node);
        if (!closed) report(Kind::missing_from_fabric, node, entry.name, {});
      } else if (auto& listed = listed_[found->second]; listed == nullptr) {
        listed = &entry;
        leaf.members.push_back(found->second);
      } else if (listed != &entry) {
        report(Kind::repeated, node, listed->name + "," + entry.name, placement_[found->second]);
      }
    }
  }

  void report(Kind kind, const std::string& name, const std::string& in_file,
              std::optional<SwitchId> real) {
    result_.differences.push_back({kind, name, in_file, real ? graph_.switches[*real].name : ""});
  }

  const std::vector<SiteLeaf>& identified_leaves() {
    identify_leaves();
    return leaves_;
  }

  Comparison finish(const Tree& site) {
    identify_leaves();
    judge_upper_switches(site);
    for (const auto& leaf : leaves_) {
      for (const auto i : leaf.members) judge(leaf, i);
    }
    for (std::size_t i = 0; i < members_.size(); ++i) {
      if (listed_[i] != nullptr) continue;
      report(Kind::missing_from_file, members_[i].name, "", placement_[i]);
    }
    std::ranges::stable_sort(result_.differences, [](const auto& a, const auto& b) {
      return a.kind != b.kind ? a.kind < b.kind : node_name_less(a.name, b.name);
    });
    return std::move(result_);
  }

 private:
  std::map<SwitchId, std::size_t> count_votes(const SiteLeaf& leaf) const {
    std::map<SwitchId, std::size_t> votes;
    for (const auto i : leaf.members) {
      const auto& leaves = members_[i].leaves;
      for (const SwitchId real : std::set(leaves.begin(), leaves.end())) ++votes[real];
    }
    return votes;
  }

  void identify_leaves() {
    std::unordered_map<std::string, SwitchId> by_name;
    for (SwitchId id = 0; id < graph_.switches.size(); ++id) {
      by_name[lower(graph_.switches[id].name)] = id;
    }
    // In a tie, a switch that other leaves of the file have nodes on is the less likely one.
    std::vector<std::size_t> all_votes(graph_.switches.size());
    for (const auto& leaf : leaves_) {
      for (const auto& [real, votes] : count_votes(leaf)) all_votes[real] += votes;
    }
    const auto less_likely = [&](const auto& a, const auto& b) {
      return a.second != b.second ? a.second < b.second : all_votes[a.first] > all_votes[b.first];
    };
    for (auto& leaf : leaves_) {
      const auto votes = count_votes(leaf);
      if (const auto named = by_name.find(lower(leaf.entry->name)); named != by_name.end()) {
        leaf.real = named->second;
      } else if (!votes.empty() && !leaf.entry->name.starts_with(alone_prefix)) {
        leaf.real = std::ranges::max_element(votes, less_likely)->first;
      }
    }
  }

  // A file may leave out levels, and may split what is joined. It may not join what is apart, or
  // tell pods apart and then have a leaf in the wrong one.
  void judge_upper_switches(const Tree& site) {
    std::unordered_map<std::string_view, SwitchId> below;  // Any one real leaf under each.
    for (const auto& leaf : leaves_) {
      if (leaf.real) below[leaf.entry->name] = *leaf.real;
    }
    const auto leaves = below;
    for (std::size_t known = 0; std::exchange(known, below.size()) < below.size();) {
      for (const auto& entry : site) {
        for (const auto& child : entry.children) {
          if (below.contains(child)) below.emplace(entry.name, below.at(child));
        }
      }
    }
    for (const auto& entry : site) {
      std::map<SwitchId, std::string> parts;
      for (const auto& child : entry.children) {
        if (below.contains(child)) parts.emplace(graph_.switches[below.at(child)].fabric, child);
      }
      Names apart;
      for (const auto& [fabric, child] : parts) apart.push_back(child);
      if (apart.size() > 1) report(Kind::not_joined, entry.name, join(apart, ","), {});
    }
    judge_pods(site, leaves);
  }

  void judge_pods(const Tree& site, const std::unordered_map<std::string_view, SwitchId>& leaves) {
    const auto pods = find_pods(graph_, find_heights(graph_));
    std::map<const TreeSwitch*, std::size_t> main_pods;
    std::set<std::size_t> told_apart;
    for (const auto& entry : site) {
      std::map<std::size_t, std::size_t> votes;
      for (const auto& child : entry.children) {
        if (leaves.contains(child)) ++votes[pods[leaves.at(child)]];
      }
      for (const auto& [pod, count] : votes) {
        if (2 * count > entry.children.size()) told_apart.insert(main_pods[&entry] = pod);
      }
    }
    for (const auto& [entry, main_pod] : main_pods) {
      for (const auto& child : entry->children) {
        if (!leaves.contains(child)) continue;
        const auto pod = pods[leaves.at(child)];
        if (pod != main_pod && told_apart.contains(pod))
          report(Kind::wrong_pod, child, entry->name, leaves.at(child));
      }
    }
  }

  void judge(const SiteLeaf& leaf, std::size_t i) {
    const Member& member = members_[i];
    if (member.leaves.empty()) {
      if (!member.ethernet) report(Kind::missing_from_fabric, member.name, leaf.entry->name, {});
    } else if (!leaf.real || std::ranges::count(member.leaves, *leaf.real) == 0) {
      report(Kind::moved, member.name, leaf.entry->name, placement_[i]);
    }
  }

  const Graph& graph_;
  const std::vector<Member>& members_;
  const Placement& placement_;
  std::unordered_map<std::string, std::size_t> member_index_;
  std::vector<const TreeSwitch*> listed_;  // For each member, its first leaf in the file.
  std::vector<SiteLeaf> leaves_;
  Comparison result_;
};

}  // namespace

Comparison compare(const Tree& site, const Graph& graph, const std::vector<Member>& members,
                   const Placement& placement, bool closed) {
  Comparer comparer(graph, members, placement);
  std::set<std::string_view> defined;
  for (const auto& entry : site) defined.insert(entry.name);
  for (const auto& entry : site) {
    if (!entry.nodes.empty()) comparer.add_leaf(entry, closed);
    for (const auto& child : entry.children) {
      if (!defined.contains(child)) comparer.report(Kind::undefined_switch, child, entry.name, {});
    }
  }
  return comparer.finish(site);
}

Names keep_places(const Tree& site, Graph& graph, std::vector<Member>& members,
                  Placement& placement) {
  Comparer comparer(graph, members, placement);
  for (const auto& entry : site) {
    if (!entry.nodes.empty()) comparer.add_leaf(entry, true);
  }
  Names kept;
  for (const auto& leaf : comparer.identified_leaves()) {
    for (const auto i : leaf.members) {
      if (!leaf.real || placement[i] || members[i].ethernet || members[i].filtered) continue;
      placement[i] = leaf.real;
      members[i].leaves = {*leaf.real};
      ++graph.switches[*leaf.real].hosts;
      kept.push_back(members[i].name);
    }
  }
  return kept;
}

}  // namespace sharedio::topology
