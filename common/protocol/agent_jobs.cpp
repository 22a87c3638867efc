// Which jobs the agent reads. Slurm lists a node's jobs only by sending its whole job table. But
// its record of a node shows every job that is not suspended, and a suspended job has passed the
// node's prolog. So where the daemons have heard of every launch, their few ids are enough.
#include <algorithm>

#include "common/protocol/agent.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

constexpr std::size_t max_obstacles = 100;
// Each costs slurmctld a request.
constexpr std::size_t max_launches = 256;
// A job before its prolog or after its epilog has no name. If it stays there, the table gives it.
constexpr Duration naming_patience = 5s;

}  // namespace

Names Agent::witnesses() const {
  Names names = rules_.dependants();
  if (rules_.on_controller) names.push_back(rules_.node);
  return names;
}

std::optional<std::vector<JobId>> Agent::own_launches() const {
  if (!hearing_.from_boot || memory_.jobs.size() > max_launches) return std::nullopt;
  // Only a launch shows that the site has put our command in the place of the plugin.
  if (!hearing_.has_launch && settings_.value().prolog_in_job) return std::nullopt;
  return std::vector(memory_.jobs.begin(), memory_.jobs.end());
}

// In order, and nothing unless every node of the tray can answer for its own.
std::optional<std::vector<JobId>> Agent::launches(const std::map<std::string, Peer>& peers) const {
  const auto own = rules_.on_controller ? std::vector<JobId>() : own_launches();
  if (!own) return std::nullopt;
  std::set<JobId> ids(own->begin(), own->end());
  for (const auto& name : witnesses()) {
    const auto peer = peers.find(name);
    if (peer == peers.end()) return std::nullopt;
    const auto& jobs = peer->second.jobs;
    if (!jobs) return std::nullopt;
    ids.insert(jobs->begin(), jobs->end());
  }
  return std::vector(ids.begin(), ids.end());
}

void Agent::plan_jobs(Look& look, const Node* self, Now now) {
  const Request& request = memory_.request;
  auto& ids = look.query.value().job_ids;
  if (request.phase == Phase::offering) {
    ids = std::vector{request.record.job};
    return;
  }
  if (self == nullptr || is_to_go_down(*self)) return;
  const bool waits =
      request.phase == Phase::waiting || (request.phase == Phase::looking && self->invalid);
  if (waits && request.watched_job != 0 && !lists_all_jobs_) {
    ids = std::vector{request.watched_job};
    if (request.record.job != 0) ids->push_back(request.record.job);
    std::ranges::sort(*ids);
    return;
  }
  if (nameless_since_ <= now.uptime - naming_patience) return;
  // The job that a host boots for has seen no prolog. Nor need one that a power-off would kill.
  if (self->powering_up || rules_.tray.policy == ClientPolicy::power_off) return;

  // Their last word. One that has never been called is worth a try.
  std::map<std::string, Peer> heard;
  for (const auto& name : witnesses()) {
    const auto partner = partners_.find(name);
    heard[name].jobs = partner == partners_.end() ? std::vector<JobId>()
                                                  : partner->second.peer.value_or(Peer()).jobs;
  }
  ids = launches(heard);
  if (!ids) return;
  if (!rules_.borrows_adapter()) look.peers = witnesses();
  if (request.watched_job != 0 && !contains(*ids, request.watched_job)) {
    ids->insert(std::ranges::lower_bound(*ids, request.watched_job), request.watched_job);
  }
}

bool Agent::has_every_job(const Look& look, const Result& reading) const {
  const SlurmView& view = reading.view.value();
  const auto& loaded = look.query.value().job_ids;
  if (!view.jobs || !loaded) return view.jobs.has_value();
  const auto launched = launches(reading.peers);
  return launched && std::ranges::includes(*loaded, *launched) &&
         !view.find(rules_.node)->powering_up && rules_.tray.policy != ClientPolicy::power_off;
}

void Agent::note_obstacles(const Look& look, const Result& reading, Now now) {
  const auto& loaded = look.query.value().job_ids;
  const bool is_whole = has_every_job(look, reading);
  std::erase_if(obstacles_, [&](const Job& job) {
    return is_whole || contains(loaded.value(), job.id) || job.state == JobState::completing;
  });
  for (const auto& job : reading.view.value().jobs.value()) {
    const bool counts = job.state != JobState::pending && job.id != memory_.request.record.job;
    if (counts && obstacles_.size() < max_obstacles) obstacles_.push_back(job);
  }
  const bool is_busy = std::ranges::any_of(reading.view.value().nodes, [&](const Node& node) {
    return node.name != rules_.node && (node.allocated || node.completing);
  });
  const bool is_nameless = loaded && is_busy && obstacles_.empty();
  nameless_since_ = is_nameless ? std::min(nameless_since_, now.uptime) : never;
}

}  // namespace sharedio
