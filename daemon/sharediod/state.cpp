#include "daemon/sharediod/state.h"

#include <malloc.h>

#include "common/config/own_name.h"
#include "common/controller/messages.h"
#include "common/ipc/socket.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/signer.h"
#include "common/runner/cache.h"
#include "common/runner/perform.h"
#include "daemon/sharediod/changes_log.h"

namespace sharedio {

namespace {
// Without port events a drop shows up to a second late, when the job that it hit has ended already.
constexpr Duration drop_lag = 2s;
}  // namespace

void State::end_job(JobId job) {
  const Now time = now();
  std::erase_if(ended_jobs,
                [&](const auto& entry) { return time.uptime - entry.second > drop_lag; });
  if (held_jobs.erase(job) == 0 && agent.memory().jobs.contains(job)) ended_jobs[job] = time.uptime;
  agent.on_job_end(job, time);
}

std::set<JobId> State::jobs_at_risk() const {
  const Memory& memory = agent.memory();
  std::set<JobId> jobs = memory.jobs;
  std::erase_if(jobs, [&](JobId job) { return held_jobs.contains(job); });
  // No job is hit by a reset that the tray was empty for.
  if (hears_events || memory.promise || memory.request.phase == Phase::resetting) return jobs;
  const Uptime time = now().uptime;
  for (const auto& [job, ended] : ended_jobs) {
    if (time - ended <= drop_lag) jobs.insert(job);
  }
  return jobs;
}

Diary load_diary(const std::string& boot) {
  try {
    if (std::filesystem::exists(diary_path)) {
      auto diary = parse_json_object(read_file(diary_path, max_reply_size)).get<Diary>();
      if (diary.boot == boot) return diary;
    }
  } catch (const std::exception& error) {
    log("ignoring {}: {}", diary_path, error.what());
  }
  return {.boot = boot};
}

void reload(State& state, const std::string& node) {
  try {
    const Config config = load_config(state.config_path);
    const std::string& given = config.settings.node_name;
    NodeConfig fresh = config.for_node(given.empty() ? node : given);
    state.is_named = state.is_named && fresh.node == node;
    const Signer usable(fresh.settings);
    if (fresh.settings.port != state.config.settings.port) {
      log("Port={} takes effect at the next start", fresh.settings.port);
      fresh.settings.port = state.config.settings.port;
    }
    state.config = std::move(fresh);
    state.config_error.clear();
    state.agent.on_rules(rules_for(state.config), now());
  } catch (const std::exception& error) {
    state.config_error = error.what();
    log("{}; keeping the last good configuration", error.what());
  }
  ::malloc_trim(0);  // The whole cluster's configuration was in memory for a moment.
}

void take_name(State& state, const std::string& node) {
  const bool is_given = !state.config.settings.node_name.empty();
  if (node != state.config.node && !is_given) {
    log("this node is {} in Slurm", node);
    reload(state, node);
    try {
      note_name(node);
    } catch (const std::exception& error) {
      log_line(error.what());
    }
  }
  state.is_named = node == state.config.node;
}

SharedState::SharedState(State state, std::string cache_path)
    : state_(std::move(state)),
      cache_path_(std::move(cache_path)),
      cached_(state_.agent.memory()),
      cached_diary_(state_.diary) {}

SharedState::Changing::~Changing() {
  shared.remember();
  shared.state_.asleep = false;
  lock.unlock();  // Or those that we wake would at once wait again.
  shared.changed_.notify_all();
}

void SharedState::remember() noexcept {
  state_.config.tray = state_.agent.rules().tray;  // A partner's file may have overruled ours.
  const Memory& memory = state_.agent.memory();
  keep_diary();
  if (memory == cached_) return;
  try {
    log_changes(cached_, state_);
    cached_ = memory;
    if (!cache_path_.empty()) save_memory(cache_path_, memory);
  } catch (const std::exception& error) {
    log("cannot update the cache: {}", error.what());
  }
}

void SharedState::keep_diary() {
  if (!state_.reports()) return;
  try {
    const bool is_hit = has_dropped(cached_.link, state_.agent.memory().link);
    write_up(state_.diary, state_.agent, is_hit ? state_.jobs_at_risk() : std::set<JobId>(), now());
    if (state_.diary == cached_diary_) return;
    cached_diary_ = state_.diary;
    if (!cache_path_.empty()) replace_file(diary_path, json_text(state_.diary) + "\n");
    changed_.notify_all();
  } catch (const std::exception& error) {
    log("cannot update the diary: {}", error.what());
  }
}

Step SharedState::await_step() {
  std::unique_lock lock(mutex_);
  for (;;) {
    const Now time = now();
    Step step = state_.agent.next(time);
    remember();
    const auto* sleep = std::get_if<Sleep>(&step);
    if (sleep == nullptr) return step;
    state_.asleep = true;
    changed_.notify_all();
    changed_.wait_for(lock, std::min<Duration>(sleep->until - time.uptime, 1h),
                      [&] { return !state_.asleep; });
    state_.asleep = false;
  }
}

void SharedState::await(const std::function<bool(const State&)>& condition) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return condition(state_); });
}

bool SharedState::await_for(Duration limit, const std::function<bool(const State&)>& condition) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, limit, [&] { return condition(state_); });
}

}  // namespace sharedio
