#include "common/cli/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "common/cli/registry.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

const Names functions{"feature", "switch", "switchwith", "block", "blockwith"};

// Commas and blanks part a word, except inside brackets and braces.
Names items_of(const std::string& word) {
  Names items{""};
  int depth = 0;
  for (const char c : word) {
    depth += (contains("[{", {&c, 1}) ? 1 : 0) - (contains("]}", {&c, 1}) ? 1 : 0);
    if (depth <= 0 && contains(", \t\r\n", {&c, 1})) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  std::erase(items, "");
  return items.empty() ? Names{word} : items;
}

Names expand_function(const std::string& item, std::size_t limit) {
  const std::string name = item.substr(0, item.find('{'));
  if (!contains(functions, name) || !item.ends_with('}')) {
    throw InputError(
        fmt::format("'{}' is none of {}{{...}}", printable(item, 60), join(functions, "{...}, ")));
  }
  const std::string argument = item.substr(name.size() + 1, item.size() - name.size() - 2);
  // A feature may hold any character.
  if (name == "feature" && !contains(argument, "[")) return {item};
  Names calls = expand_hostlist(argument, limit);
  for (auto& call : calls) call = fmt::format("{}{{{}}}", name, call);
  return calls;
}

Names members_of(const std::string& list) { return list.empty() ? Names() : expand_hostlist(list); }

class Resolver {
 public:
  explicit Resolver(const SlurmView& view) : view_(view), index_(index_nodes(view)) {
    for (const auto& node : view.nodes) by_hostname_.emplace(node.hostname, node.name);
  }

  // Nothing if Slurm has no such thing.
  std::optional<Names> resolve(const std::string& item) {
    if (index_.contains(item)) return Names{item};
    if (is_function(item)) return call(item);
    const auto& partitions = view_.settings.value().partitions;
    if (partitions.contains(item) && item != "ALL") return members_of(partitions.at(item));
    if (lower(item) == "all") return nodes_where([](const Node&) { return true; });
    if (by_hostname_.contains(item)) return Names{by_hostname_.at(item)};
    if (!sets_) sets_ = slurm_node_sets();
    const auto set = std::ranges::find(*sets_, item, &NodeSet::name);
    if (set == sets_->end()) return std::nullopt;
    if (lower(set->nodes) == "all") return resolve("ALL");
    Names nodes = members_of(set->nodes);
    std::ranges::copy(with_feature(set->feature), std::back_inserter(nodes));
    return nodes;
  }

 private:
  Names nodes_where(const std::function<bool(const Node&)>& test) const {
    Names nodes;
    for (const auto& node : view_.nodes) {
      if (test(node)) nodes.push_back(node.name);
    }
    return nodes;
  }

  Names with_feature(const std::string& feature) const {
    return nodes_where([&](const Node& node) {
      return !feature.empty() && std::ranges::count(split(node.features, ','), feature) > 0;
    });
  }

  std::optional<Names> call(const std::string& item) {
    const auto brace = item.find('{');
    const std::string argument = item.substr(brace + 1, item.size() - brace - 2);
    Names nodes;
    if (item.starts_with("feature{")) {
      nodes = with_feature(argument);
    } else {
      if (!units_) units_ = slurm_topology();
      for (const auto& unit : *units_) {
        const bool by_member = contains(item, "with{");
        if (by_member ? !unit.is_lowest : unit.name != argument) continue;
        const Names members = members_of(unit.nodes);
        if (!by_member || contains(members, argument))
          std::ranges::copy(members, std::back_inserter(nodes));
      }
    }
    return nodes.empty() ? std::nullopt : std::optional(nodes);
  }

  const SlurmView& view_;
  NodeIndex index_;
  std::map<std::string, std::string> by_hostname_;
  std::optional<std::vector<NodeSet>> sets_;
  std::optional<std::vector<TopologyUnit>> units_;
};

Names select(const Names& words, const SlurmView& view, bool keeps_unknown) {
  Resolver resolver(view);
  Names nodes;
  Names unknown;
  std::unordered_set<std::string> seen;
  for (const auto& item : split_selection(words)) {
    auto found = resolver.resolve(item);
    if (!found && is_function(item)) throw InputError("Slurm has no node for " + printable(item));
    if (!found) (keeps_unknown ? found.emplace() : unknown).push_back(item);
    for (const auto& name : found.value_or(Names())) {
      if (seen.insert(name).second) nodes.push_back(name);
    }
  }
  if (!unknown.empty()) {
    throw InputError("Slurm has no node, NodeSet or partition " +
                     printable(compress_hostlist(unknown), 200));
  }
  return nodes;
}

}  // namespace

bool is_function(const std::string& item) { return contains(item, "{"); }

Names split_selection(const Names& words) {
  Names names;
  for (const auto& word : words) {
    for (const auto& item : items_of(word)) {
      const std::size_t room = max_nodes - std::min(max_nodes, names.size());
      std::ranges::move(
          is_function(item) ? expand_function(item, room) : expand_hostlist(item, room),
          std::back_inserter(names));
    }
  }
  return names;
}

Names select_nodes(const Names& words, const SlurmView& view) { return select(words, view, false); }

Names select_any_nodes(const Names& words, const SlurmView& view) {
  return select(words, view, true);
}

Names select_nodes(const Names& words) {
  split_selection(words);
  return select_nodes(words, read_slurm({.all_nodes = true, .settings = true}));
}

Selected select_with_addresses(const Names& words, const Config& config) {
  constexpr std::size_t few = 16;
  const Names items = split_selection(words);
  const auto is_listed = [&](auto& item) { return config.tray_index.contains(lower(item)); };
  if (items.size() <= few && std::ranges::all_of(items, is_listed)) {
    SlurmView view = read_slurm({.nodes = items});
    if (index_nodes(view).size() == items.size()) return {items, std::move(view)};
  }
  SlurmView view = read_slurm({.all_nodes = true, .settings = true});
  Names nodes = select_nodes(words, view);
  return {std::move(nodes), std::move(view)};
}

std::optional<SlurmView> read_if_slurm_answers(const SlurmQuery& query, std::string& error) {
  try {
    return read_slurm(query);
  } catch (const std::exception& failure) {
    error = failure.what();
    return std::nullopt;
  }
}

Names select_without_slurm(const Names& words) {
  Names nodes;
  Names unknown;
  for (const auto& name : split_selection(words)) {
    if (config().tray_index.contains(lower(name))) {
      nodes.push_back(name);
    } else if (lower(name) == "all") {
      std::ranges::copy(nodes_of(config().trays), std::back_inserter(nodes));
    } else {
      unknown.push_back(name);
    }
  }
  if (!unknown.empty()) {
    throw InputError(fmt::format("{} is in no tray of {}, and Slurm cannot say what it is",
                                 printable(compress_hostlist(unknown), 200), config_path()));
  }
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

}  // namespace sharedio
