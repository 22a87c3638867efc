// What the daemon's threads share.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "common/config/config.h"
#include "common/watch/diary.h"

namespace sharedio {

// How the reports to sharedioctld stand.
struct Reporting {
  bool has_tried = false;
  std::string error;          // Of the last try.
  std::uint64_t flushes = 0;  // How often it was asked to try at once, and has.
  std::uint64_t flushed = 0;

  bool operator==(const Reporting&) const = default;
};

struct State {
  std::string config_path;
  NodeConfig config;
  std::string config_error;  // Why the file on disk is not the configuration in use.
  std::string boot_id;
  std::string cpuinfo;
  Names equipment;
  Agent agent;
  std::map<JobId, Uptime> ended_jobs;  // Those of the last moments.
  std::set<JobId> held_jobs;           // They wait in their prolog, where no drop can hit them.
  bool is_named = false;               // Its name is known to be the one that slurmd has.
  WallTime started{};
  std::uint64_t launch_checks = 0;
  WallTime last_check{};
  Diary diary;
  Reporting reporting;
  bool hears_events = false;
  std::shared_ptr<const History> health;  // The health monitor's latest.
  // Hands that monitor a change to make to its history.
  std::function<void(std::function<void(History&)>)> amend_health = [](const auto&) {};
  bool asleep = false;  // The agent has nothing to do at this moment.

  bool reports() const { return !config.settings.controller.host.empty(); }
  bool observes() const { return config.settings.mode == Mode::observe; }
  std::optional<std::chrono::seconds> resume_timeout() const {
    return agent.settings() ? std::optional(agent.settings()->resume_timeout) : std::nullopt;
  }
  // It cannot tell whether it is a host.
  bool may_be_host() const {
    return !is_named && config.configured_nodes > 0 && config.tray.clients.empty();
  }
  void end_job(JobId job);
  // Those that a drop which shows now may have hit.
  std::set<JobId> jobs_at_risk() const;
};

// That of an earlier run in this boot, or a new one.
Diary load_diary(const std::string& boot);

// Reads the file again, and keeps the configuration in use if the file is bad.
void reload(State& state, const std::string& node);
// Slurm has this name for the node.
void take_name(State& state, const std::string& node);

class SharedState {
 public:
  // An empty `cache_path` keeps nothing, and no diary either.
  SharedState(State state, std::string cache_path);

  template <typename Reader>
  auto read(const Reader& reader) const {
    const std::lock_guard lock(mutex_);
    return reader(state_);
  }

  // The agent's memory is in the cache before this returns, so that nothing is done or promised
  // that a restart would forget.
  template <typename Changer>
  auto change(const Changer& changer) {
    Changing changing{*this};
    return changer(state_);
  }

  // Sleeps until the agent has a step that is not Sleep.
  Step await_step();
  // Sleeps until the condition holds.
  void await(const std::function<bool(const State&)>& condition);
  bool await_for(Duration limit, const std::function<bool(const State&)>& condition);

 private:
  struct Changing {
    SharedState& shared;
    std::unique_lock<std::mutex> lock{shared.mutex_};
    ~Changing();
  };
  void remember() noexcept;
  void keep_diary();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  State state_;
  std::string cache_path_;
  Memory cached_;
  Diary cached_diary_;
};

}  // namespace sharedio
