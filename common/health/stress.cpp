#include "common/health/stress.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace sharedio {
namespace {

constexpr double least_share_of_median = 0.8;

// The nodes by the adapter that they use, in the order of their first.
std::vector<Names> by_adapter(const Names& nodes, const Config& config) {
  std::vector<Names> groups;
  std::map<std::string, std::size_t> places;
  for (const auto& node : nodes) {
    const Tray tray = config.tray_of(node);
    const auto [place, added] =
        places.emplace(tray.shares_adapter() ? lower(tray.host) : node, groups.size());
    if (added) groups.emplace_back();
    groups[place->second].push_back(node);
  }
  return groups;
}

void fold(Trial& sum, const Trial& later) {
  if (sum.port.empty()) {
    sum = later;
    return;
  }
  if (later.gbps > sum.gbps) {
    sum.gbps = later.gbps;
    sum.partner = later.partner;
  }
  if (later.errors_after) sum.errors_after = later.errors_after;
  sum.celsius_after = std::max(sum.celsius_after, later.celsius_after);
  sum.drops += later.drops;
}

Names faults_of(const Trial& trial, double median, const HealthSettings& settings) {
  Names faults;
  if (!trial.gbps) {
    faults.push_back("moved no traffic: " + (trial.failure.empty() ? "no result" : trial.failure));
  } else if (*trial.gbps < least_share_of_median * median) {
    faults.push_back(fmt::format("reached {:.0f}% of the median, {:.2f} Gb/s",
                                 100 * *trial.gbps / median, median));
  }
  if (trial.errors_before && trial.errors_after > trial.errors_before) {
    faults.push_back(fmt::format("counted {} errors", *trial.errors_after - *trial.errors_before));
  }
  if (trial.drops > 0) faults.emplace_back("lost its link");
  if (trial.celsius_after >= settings.hot_celsius) {
    faults.push_back(fmt::format("reached {:.0f} C", *trial.celsius_after));
  }
  return faults;
}

}  // namespace

std::vector<Round> plan_rounds(const Names& nodes, const Config& config) {
  Names order;
  for (const auto& group : by_adapter(nodes, config)) {
    order.insert(order.end(), group.begin(), group.end());
  }
  const std::size_t half = order.size() / 2;
  const std::size_t spare = order.size() % 2;
  std::vector<Round> rounds(order.size() > 2 ? 2 : 1);
  for (std::size_t i = 0; i < half; ++i) {
    rounds[0].emplace_back(order[i], order[half + spare + i]);
    if (rounds.size() == 1) continue;
    // The node in the middle, which sat the first round out, takes the first node's place.
    const std::size_t first = spare == 1 && i == 0 ? half : i;
    rounds[1].emplace_back(order[first], order[half + spare + (i + 1) % half]);
  }
  return rounds;
}

std::vector<StressResult> judge_trials(const Names& nodes, const std::vector<Trial>& trials,
                                       const Config& config) {
  std::map<std::string, Trial> sums;
  for (const auto& trial : trials) fold(sums[trial.node], trial);
  std::map<std::string, std::size_t> sharers;
  std::map<std::size_t, std::vector<double>> figures;
  for (const auto& group : by_adapter(nodes, config)) {
    for (const auto& node : group) {
      sharers[node] = group.size();
      if (const auto gbps = sums[node].gbps) figures[group.size()].push_back(*gbps);
    }
  }
  for (auto& [count, like] : figures) std::ranges::sort(like);
  std::vector<StressResult> results;
  for (const auto& node : nodes) {
    Trial& trial = sums[node];
    trial.node = node;
    if (trial.gbps) trial.failure.clear();
    const auto& like = figures[sharers[node]];
    const double median = like.empty() ? 0 : like[like.size() / 2];
    results.push_back({trial, faults_of(trial, median, config.settings.health)});
  }
  return results;
}

}  // namespace sharedio
