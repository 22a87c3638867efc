#include "common/core/occupancy.h"

#include <fmt/core.h>

#include <algorithm>

namespace sharedio {

const Job* triggering_job(const Node& host, const std::vector<Job>& jobs) {
  const auto found = std::ranges::find_if(jobs, [&](const Job& job) {
    return host.powering_up && job.state == JobState::configuring && contains(job.nodes, host.name);
  });
  return found == jobs.end() ? nullptr : &*found;
}

bool ends_later(const Job& a, const Job& b) {
  const auto end = [](const Job& job) { return job.end == WallTime{} ? WallTime::max() : job.end; };
  return std::pair(end(a), a.id) > std::pair(end(b), b.id);
}

Occupancy occupancy(const Tray& tray, const SlurmView& view) {
  const Names clients = tray.shares_adapter() ? tray.clients : Names();
  for (const auto& name : clients) {
    if (view.find(name) == nullptr) return {.obstacle = name + " is not a node in Slurm"};
  }
  const Node* host = view.find(tray.host);
  if (host == nullptr || !view.jobs) {
    return {.obstacle = (clients.empty() ? tray.host : clients.front()) + "'s jobs cannot be read"};
  }

  Names judged = clients;
  if (host->powering_up) judged.push_back(tray.host);
  Names awaiting_us;
  const Job* last = nullptr;
  std::string last_node;
  for (const auto& job : *view.jobs) {
    if (host->powering_up && job.state == JobState::configuring && contains(job.nodes, tray.host)) {
      awaiting_us.insert(awaiting_us.end(), job.nodes.begin(), job.nodes.end());
      continue;
    }
    const auto node = std::ranges::find_first_of(job.nodes, judged);
    if (node != job.nodes.end() && (last == nullptr || ends_later(job, *last))) {
      last = &job;
      last_node = *node;
    }
  }
  if (last != nullptr) {
    return {.obstacle = fmt::format("{} is busy (job {})", last_node, last->id),
            .last_job = last->id};
  }
  for (const auto& name : clients) {
    const Node& client = *view.find(name);
    if (client.completing || (client.allocated && !contains(awaiting_us, name))) {
      return {.obstacle = name + " is busy"};
    }
  }
  return {.empty = true};
}

}  // namespace sharedio
