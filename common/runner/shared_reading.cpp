#include "common/runner/shared_reading.h"

#include <set>
#include <unordered_map>
#include <utility>

#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/parallel.h"

namespace sharedio {
namespace {

struct Asker {
  const SlurmQuery* query;
  Result* result;
};
using Askers = std::vector<Asker>;

// One that names its jobs loads no table, and its answer is no part of another's.
bool can_share(const SlurmQuery& query) { return query.watched_job == 0 && !query.all_nodes; }

SlurmQuery union_of(const Askers& askers) {
  SlurmQuery all;
  for (const auto& [query, result] : askers) {
    all.nodes.insert(all.nodes.end(), query->nodes.begin(), query->nodes.end());
    all.jobs = all.jobs || query->jobs;
    all.reservations = all.reservations || query->reservations;
    all.settings = all.settings || query->settings;
  }
  return all;
}

void deal_nodes(const SlurmView& view, const Askers& askers) {
  const NodeIndex nodes = index_nodes(view);
  for (const auto& [query, result] : askers) {
    SlurmView& part = result->view.emplace();
    for (const auto& name : query->nodes) {
      if (nodes.contains(name)) part.nodes.push_back(*nodes.at(name));
    }
    if (query->reservations) part.reservations = view.reservations;
  }
}

void deal_jobs(std::vector<Job> jobs, const Askers& askers) {
  std::unordered_map<std::string, std::vector<std::size_t>> jobs_on;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    for (const auto& node : std::exchange(jobs[i].nodes, {})) jobs_on[node].push_back(i);
  }
  for (const auto& [query, result] : askers) {
    if (!query->jobs) continue;
    std::map<std::size_t, Job> found;
    for (const auto& node : query->nodes) {
      for (const auto i : jobs_on[node]) {
        found.try_emplace(i, jobs[i]).first->second.nodes.push_back(node);
      }
    }
    auto& own = result->view.value().jobs.emplace();
    for (auto& entry : found) own.push_back(std::move(entry.second));
  }
}

// ResumeTimeout may be a partition's own, so only trays in the same partitions share the settings.
void deal_settings(const SlurmSettings& settings, const Askers& askers, const SlurmReader& read) {
  std::unordered_map<std::string, Names> partitions_of;
  for (const auto& [partition, list] : settings.partitions) {
    for (const auto& node : list.empty() ? Names() : expand_hostlist(list)) {
      partitions_of[node].push_back(partition);
    }
  }
  std::map<std::set<std::string>, Askers> groups;
  for (const auto& asker : askers) {
    std::set<std::string> partitions;
    for (const auto& node : asker.query->nodes) {
      partitions.insert(partitions_of[node].begin(), partitions_of[node].end());
    }
    groups[partitions].push_back(asker);
  }
  for (const auto& entry : groups) {
    Askers group = entry.second;
    std::erase_if(group, [](const Asker& asker) { return !asker.query->settings; });
    if (group.empty()) continue;
    const SlurmQuery query{.nodes = group.front().query->nodes, .settings = true};
    const SlurmSettings own = groups.size() == 1 ? settings : read(query).settings.value();
    for (const auto& asker : group) asker.result->view.value().settings = own;
  }
}

void serve(const Askers& askers, const SlurmReader& read) {
  try {
    if (askers.size() == 1) {
      askers.front().result->view = read(*askers.front().query);
      return;
    }
    SlurmView view = read(union_of(askers));
    deal_nodes(view, askers);
    if (view.jobs) deal_jobs(std::move(*view.jobs), askers);
    if (view.settings) deal_settings(*view.settings, askers, read);
  } catch (const std::exception& error) {
    for (const auto& asker : askers) {
      asker.result->view.reset();
      asker.result->error = error.what();
    }
  }
}

}  // namespace

void read_for_all(const std::map<std::string, SlurmQuery>& queries, const SlurmReader& read,
                  std::map<std::string, Result>& results) {
  // Those that want no jobs have a reading of their own: it still succeeds when the table is too
  // large to come in time.
  std::vector<Askers> readings(2);
  for (const auto& [host, query] : queries) {
    const Asker asker{&query, &results[host]};
    (can_share(query) ? readings[query.jobs ? 1 : 0] : readings.emplace_back()).push_back(asker);
  }
  std::erase_if(readings, [](const Askers& askers) { return askers.empty(); });
  in_parallel(readings.size(), [&](std::size_t i) { serve(readings[i], read); });
}

}  // namespace sharedio
