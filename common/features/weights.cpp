#include "common/features/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/core/syntax.h"
#include "common/features/equipment.h"
#include "common/features/generations.h"

namespace sharedio {
namespace {

// Months are counted from the start of 2000, and weights stay between 1 and this.
constexpr unsigned last_month = 999;
constexpr std::chrono::year_month first_month = std::chrono::year(2000) / 1;

std::optional<unsigned> release_month(const Names& features) {
  for (const auto& feature : features) {
    if (const auto release = release_of(feature)) return (*release - first_month).count();
  }
  return std::nullopt;
}

// A CPU that the table lacks is newer than the table, unless its instruction sets say otherwise.
unsigned guess_month(const Names& features) {
  if (contains(features, "has_avx2") || contains(features, "has_sve")) return last_month;
  // Arm servers without SVE are still made, and hardly any is older than this.
  return contains(features, "neon") ? (std::chrono::year(2018) / 1 - first_month).count() : 1;
}

// A job that needs neither is to get such a node last.
unsigned surcharge(const Names& features) {
  return (last_month + 1) * ((contains(features, gpu_feature) ? 2 : 0) +
                             (contains(features, big_memory_feature) ? 1 : 0));
}

}  // namespace

std::vector<FeatureGroup> group_by_features(const std::map<std::string, Names>& features_by_node,
                                            FillOrder order) {
  std::map<Names, Names> nodes_by_features;
  for (const auto& [node, features] : features_by_node) nodes_by_features[features].push_back(node);
  std::vector<FeatureGroup> groups;
  for (auto& [features, nodes] : nodes_by_features) {
    std::ranges::sort(nodes, node_name_less);
    const auto known = release_month(features);
    const unsigned month = known.value_or(guess_month(features));
    const unsigned weight = order == FillOrder::oldest_first ? month : last_month + 1 - month;
    groups.push_back({std::move(nodes), features, weight + surcharge(features), known.has_value()});
  }
  std::ranges::sort(groups, [](const FeatureGroup& a, const FeatureGroup& b) {
    if (a.weight != b.weight) return a.weight < b.weight;
    return node_name_less(a.nodes.front(), b.nodes.front());
  });
  return groups;
}

std::string slurm_conf_line(const FeatureGroup& group) {
  const auto features = group.features.empty() ? "" : " Features=" + join(group.features, ",");
  return fmt::format("NodeName={}{} Weight={}", compress_hostlist(group.nodes), features,
                     group.weight);
}

std::map<std::string, Names> read_feature_lines(std::string_view text, const std::string& file) {
  std::map<std::string, Names> features;
  for_each_line(
      text, file,
      [&](const Line& line, int) {
        const Pair* list = find_pair(line, "Features");
        if (list == nullptr) list = find_pair(line, "Feature");
        if (!line.front().is("NodeName") || list == nullptr) return;
        Names names;
        for (const auto name : split(list->value, ',')) {
          if (!is_feature_name(names.emplace_back(trim(name)))) list->reject("names of features");
        }
        for (const auto& node : expand_hostlist(line.front().value)) features[node] = names;
      },
      [](const std::string&) {});
  return features;
}

bool is_feature_name(std::string_view name) { return is_node_name(name); }

}  // namespace sharedio
