#include "common/topology/roster.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/topology/description.h"
#include "common/topology/keep_one.h"

namespace sharedio::topology {
namespace {

struct Plug {
  std::string_view label;
  unsigned port;
  SwitchId leaf;
  std::size_t adapter;
};

bool plug_less(const Plug& a, const Plug& b) {
  if (a.label != b.label) return node_name_less(a.label, b.label);
  return std::pair(a.port, a.leaf) < std::pair(b.port, b.leaf);
}

// Everything on the fabric that goes by one name.
struct Host {
  std::string key;  // The name in lower case.
  std::string_view spelling;
  std::vector<Plug> plugs;
  bool filtered = false;
  bool claimed = false;
};

// "mlx5_0" matches every port of that adapter, and "mlx5_0/2" the second.
bool passes(const Names& patterns, const Plug& plug) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           const auto text = contains(pattern, "/") ? fmt::format("{}/{}", plug.label, plug.port)
                                                    : std::string(plug.label);
           return ::fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
         });
}

void sort_names(Names& names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

class Matcher {
 public:
  Matcher(const Fabric& fabric, const Graph& graph, const Selection& selection)
      : graph_(graph), selection_(selection) {
    if (selection.nodes) {
      for (const auto& node : *selection.nodes) {
        if (contains(node, ".")) dotted_.insert(lower(node));
      }
    }
    for (const auto& tray : selection.trays) {
      if (!tray.shares_adapter()) continue;
      for (const auto& node : tray.nodes()) trays_[lower(node)] = &tray;
    }
    for (const auto& [node, hostname] : selection.hostnames) hostnames_[lower(node)] = hostname;
    hosts_.reserve(fabric.adapters.size());
    for (std::size_t i = 0; i < fabric.adapters.size(); ++i) {
      add(fabric.adapters[i], i);
    }
    merge_hosts();
    if (!any_passed_ && !refused_labels_.empty()) {
      throw InputError(fmt::format(
          "no adapter matches '{}': the fabric has {}", printable(join(selection.adapters, ",")),
          printable(join({refused_labels_.begin(), refused_labels_.end()}, ", "), 200)));
    }
  }

  // The hosts that passed the filter, and the nodes known to be beside them.
  Names fabric_nodes() {
    Names nodes;
    std::set<std::string> unseen;
    const auto add_unless_seen = [&](const std::string& node) {
      const Host* const host = find(node);
      if (host == nullptr || host->plugs.empty()) unseen.insert(node);
    };
    for (const auto& host : hosts_) {
      if (host.plugs.empty()) continue;
      nodes.emplace_back(host.spelling);
      if (const auto tray = trays_.find(host.key); tray != trays_.end()) {
        std::ranges::for_each(tray->second->nodes(), add_unless_seen);
      }
    }
    std::ranges::for_each(selection_.ethernet, add_unless_seen);
    std::ranges::for_each(selection_.known, add_unless_seen);
    nodes.insert(nodes.end(), unseen.begin(), unseen.end());
    return nodes;
  }

  Member claim(const std::string& node) {
    Member member{.name = node};
    Host* const own = find(node);
    const Host* host = own;
    if (own != nullptr) {
      own->claimed = true;
      member.filtered = own->filtered;
      for (const auto& plug : own->plugs) member.adapters.push_back(plug.adapter);
      note_twins(node, *own);
    }
    // A tray has one cable. It is where the host is seen, or failing that a client.
    if (const auto tray = trays_.find(lower(node)); tray != trays_.end()) {
      for (const auto& mate : tray->second->nodes()) {
        host = find(mate);
        if (host != nullptr && !host->plugs.empty()) break;
      }
    }
    if (host == nullptr) return member;
    if (own != nullptr && are_apart(*own, *host)) {
      contradictions.push_back(fmt::format(
          "{} is on {}, and {} on {}, so they share no adapter, though sharedio.conf says so", node,
          leaf_name(own->plugs.front()), host->spelling, leaf_name(host->plugs.front())));
      host = own;
    }
    for (const auto& plug : host->plugs) {
      member.leaves.push_back(plug.leaf);
      if (host != own) member.adapters.push_back(plug.adapter);
    }
    return member;
  }

  Names contradictions;

  LeftOut take_left_out() {
    for (const auto& host : hosts_) {
      if (host.claimed) continue;
      (selection_.nodes ? left_out_.unknown : left_out_.filtered).emplace_back(host.spelling);
    }
    sort_names(left_out_.unknown);
    sort_names(left_out_.filtered);
    return std::move(left_out_);
  }

 private:
  const std::string& leaf_name(const Plug& plug) const { return graph_.switches[plug.leaf].name; }

  // Adapters of one label on one fabric, and none on one leaf. Another label is a second card.
  bool are_apart(const Host& a, const Host& b) const {
    bool share_fabric = false;
    for (const auto& one : a.plugs) {
      for (const auto& other : b.plugs) {
        if (one.leaf == other.leaf) return false;
        share_fabric = share_fabric ||
                       (one.label == other.label &&
                        graph_.switches[one.leaf].fabric == graph_.switches[other.leaf].fabric);
      }
    }
    return share_fabric;
  }

  // As when two machines have booted with one name.
  void note_twins(const std::string& node, const Host& host) {
    const auto twin = std::ranges::adjacent_find(host.plugs, [](const Plug& a, const Plug& b) {
      return !a.label.empty() && a.label == b.label && a.port == b.port && a.leaf != b.leaf;
    });
    if (twin == host.plugs.end()) return;
    contradictions.push_back(fmt::format("{} has its adapter {} on both {} and {}", node,
                                         printable(twin->label, 64), leaf_name(twin[0]),
                                         leaf_name(twin[1])));
  }

  std::string_view shorten(std::string_view name) const {
    if (selection_.suffixes.empty()) return name.substr(0, name.find('.'));
    for (const auto& suffix : selection_.suffixes) {
      if (name.size() <= suffix.size() || !lower(name).ends_with(lower(suffix))) continue;
      name.remove_suffix(suffix.size());
      if (name.ends_with('.')) name.remove_suffix(1);
      break;
    }
    return name;
  }

  void add(const AdapterPort& adapter, std::size_t index) {
    const SwitchId leaf = graph_.leaf_of[index];
    const Description description = read_description(adapter.description);
    if (description.kind == Description::Kind::aggregation_node) {
      ++left_out_.aggregation_nodes;
      return;
    }
    // Nodes whose own names have a domain may differ in nothing else.
    const bool whole = !dotted_.empty() && dotted_.contains(lower(description.host));
    const auto name = whole ? description.host : shorten(description.host);
    if (description.kind == Description::Kind::unnamed || !is_node_name(name)) {
      left_out_.unnamed.push_back(
          fmt::format("{:#018x} on {}", adapter.port_guid, graph_.switches[leaf].name));
      return;
    }
    Host& host = hosts_.emplace_back(Host{lower(name), name});
    const Plug plug{description.label, adapter.number, leaf, index};
    if (passes(selection_.adapters, plug)) {
      host.plugs.push_back(plug);
      any_passed_ = true;
    } else {
      host.filtered = true;
      refused_labels_.emplace(plug.label);
    }
  }

  // From one entry for each adapter to one for each name.
  void merge_hosts() {
    keep_one_of_each(hosts_, &Host::key, [](Host& kept, const Host& other) {
      kept.spelling = std::max(kept.spelling, other.spelling);  // Lower case, if both occur.
      kept.filtered = kept.filtered || other.filtered;
      kept.plugs.insert(kept.plugs.end(), other.plugs.begin(), other.plugs.end());
    });
    for (auto& host : hosts_) std::ranges::sort(host.plugs, plug_less);
  }

  Host* find(const std::string& node) {
    const std::string key = lower(node);
    const auto alias = hostnames_.find(key);
    const std::string hostname = alias == hostnames_.end() ? key : lower(alias->second);
    for (const auto name : {std::string_view(hostname), shorten(hostname), std::string_view(key)}) {
      const auto host = std::ranges::lower_bound(hosts_, name, std::less(), &Host::key);
      if (host != hosts_.end() && host->key == name) return &*host;
    }
    return nullptr;
  }

  const Graph& graph_;
  const Selection& selection_;
  // All by name in lower case.
  std::set<std::string> dotted_;
  std::unordered_map<std::string, const Tray*> trays_;
  std::unordered_map<std::string, std::string> hostnames_;

  std::vector<Host> hosts_;  // Sorted by key.
  std::set<std::string> refused_labels_;
  bool any_passed_ = false;
  LeftOut left_out_;
};

}  // namespace

Roster make_roster(const Fabric& fabric, const Graph& graph, const Selection& selection) {
  Matcher matcher(fabric, graph, selection);
  Names nodes = selection.nodes ? *selection.nodes : matcher.fabric_nodes();
  if (nodes.empty()) {
    throw InputError(
        "no adapter on the fabric has a host's name: run rdma-ndd on the nodes, or give a node "
        "name map");
  }
  if (nodes.size() > max_nodes) {
    throw InputError(fmt::format("more than {} nodes, which is the limit", max_nodes));
  }
  sort_names(nodes);
  std::set<std::string> ethernet;
  for (const auto& node : selection.ethernet) ethernet.insert(lower(node));

  Roster roster;
  roster.members.reserve(nodes.size());
  for (const auto& node : nodes) {
    roster.members.push_back(matcher.claim(node));
    roster.members.back().ethernet = ethernet.contains(lower(node));
  }
  roster.contradictions = std::move(matcher.contradictions);
  roster.left_out = matcher.take_left_out();
  return roster;
}

}  // namespace sharedio::topology
