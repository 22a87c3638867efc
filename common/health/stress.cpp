#include "common/health/stress.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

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
  std::map<std::string, std::size_t> adapter;
  for (const auto& group : by_adapter(nodes, config)) {
    for (const auto& node : group) adapter[node] = order.size();
    order.insert(order.end(), group.begin(), group.end());
  }
  std::map<std::string, Names> partners;
  std::vector<Round> rounds;
  const auto has_had_fewer = [&](const std::string& a, const std::string& b) {
    return partners[a].size() < partners[b].size();
  };
  // A third round and more are only for nodes that have had no turn yet.
  for (;;) {
    std::vector<std::size_t> line(order.size());
    std::iota(line.begin(), line.end(), 0);
    std::ranges::stable_sort(line,
                             [&](auto a, auto b) { return has_had_fewer(order[a], order[b]); });
    std::vector<bool> is_busy(order.size());
    Round round;
    for (const auto i : line) {
      if (is_busy[i] || (rounds.size() >= 2 && !partners[order[i]].empty())) continue;
      // Far from it in the list, and so most likely in the fabric.
      for (std::size_t step = 0; step < order.size(); ++step) {
        const std::size_t k = (i + (order.size() + 1) / 2 + step) % order.size();
        if (is_busy[k] || adapter[order[k]] == adapter[order[i]] ||
            contains(partners[order[i]], order[k]))
          continue;
        is_busy[i] = is_busy[k] = true;
        partners[order[i]].push_back(order[k]);
        partners[order[k]].push_back(order[i]);
        round.emplace_back(order[i], order[k]);
        break;
      }
    }
    if (round.empty()) return rounds;
    rounds.push_back(std::move(round));
  }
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
