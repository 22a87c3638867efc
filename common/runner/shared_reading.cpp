#include "common/runner/shared_reading.h"

#include <algorithm>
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

// Only queries of one kind share a reading, so a table that is too large to come in time fails
// nobody who can do without it.
auto kind_of(const SlurmQuery& query) { return std::pair(query.jobs, query.job_ids.has_value()); }

SlurmQuery union_of(const Askers& askers) {
  SlurmQuery all;
  std::set<JobId> seen;
  for (const auto& [query, result] : askers) {
    all.nodes.insert(all.nodes.end(), query->nodes.begin(), query->nodes.end());
    all.jobs = all.jobs || query->jobs;
    if (const auto& ids = query->job_ids) {
      auto& into = all.job_ids ? *all.job_ids : all.job_ids.emplace();
      std::ranges::copy_if(*ids, std::back_inserter(into),
                           [&](JobId id) { return seen.insert(id).second; });
    }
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
  std::vector<std::size_t> pending;  // Slurm's helper gives these only by id.
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (jobs[i].state == JobState::pending) pending.push_back(i);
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
    if (const auto& ids = query->job_ids) {
      for (const auto i : pending) found.emplace(i, jobs[i]);
      std::erase_if(found, [&](auto& job) { return std::ranges::count(*ids, job.second.id) == 0; });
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
  std::map<std::pair<bool, bool>, Askers> by_kind;
  for (const auto& [host, query] : queries)
    by_kind[kind_of(query)].push_back({&query, &results[host]});
  std::vector<Askers> readings;
  readings.reserve(by_kind.size());
  for (auto& entry : by_kind) readings.push_back(std::move(entry.second));
  in_parallel(readings.size(), [&](std::size_t i) { serve(readings[i], read); });
}

}  // namespace sharedio
