#include "daemon/sharediod/health_monitor.h"

#include <malloc.h>

#include <algorithm>

#include "common/fabric/history_json.h"
#include "common/health/metrics.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/slurm/slurm.h"
#include "daemon/sharediod/history_file.h"

namespace sharedio {
namespace {

// For a while after a change, the partner and the thresholds are looked at this often.
constexpr Duration alert_tick = 1s;
constexpr Duration alert_time = 60s;
constexpr Duration settle_time = 2s;
// However large the cluster, its subnet manager is surveyed at most 10 times a second.
constexpr Duration survey_per_node = 100ms;
constexpr Duration min_survey_pause = 5s;
// While a driver hangs, news piles up.
constexpr std::size_t max_notices = 256;

bool reset_is_planned(const Memory& memory, const std::string& node) {
  const Phase phase = memory.request.phase;
  return memory.promise || memory.host_has_request || memory.host_going_down ||
         memory.is_out(node) || phase == Phase::committing || phase == Phase::resetting;
}

Moment moment_of(const State& state) {
  const Memory& memory = state.agent.memory();
  const auto jobs = state.jobs_at_risk();
  return {.now = now(),
          .planned = reset_is_planned(memory, state.config.node),
          .jobs = {jobs.begin(), jobs.end()}};
}

void hand_over(State& state, const History& history) {
  state.agent.on_health(history.drains() ? printable(history.fault) : "");
  state.health = std::make_shared<const History>(history);
}

}  // namespace

History current_health(const State& state) {
  History history = state.health ? *state.health : History();
  history.node = state.config.node;
  history.started = state.started;
  history.launch_checks = state.launch_checks;
  history.reset_planned = reset_is_planned(state.agent.memory(), state.config.node);
  // A port from before the boot may never have been ACTIVE in this history.
  for (const auto& used : state.agent.memory().link.used) {
    const auto found = std::ranges::find_if(
        history.ports, [&](auto& own) { return own.port.name() == used.name; });
    if (found != history.ports.end()) {
      found->used = true;
    } else if (state.health && !state.agent.memory().link.up) {
      const std::string device = used.name.substr(0, used.name.find('/'));
      history.ports.push_back(
          {.port = {.device = device, .number = used.number, .link_layer = "InfiniBand"},
           .used = true});
    }
  }
  for (const auto& [name, partner] : state.agent.partners()) {
    if (!partner.peer) history.silent_partners.push_back(name);
  }
  return history;
}

struct HealthMonitor::Context {
  NodeConfig config;
  Moment moment;
  std::vector<PartnerSeen> partners;
  std::size_t cluster_size;
  bool drained_for_health = false;

  explicit Context(const State& state)
      : config(state.config), moment(moment_of(state)), cluster_size(config.configured_nodes) {
    const Agent& agent = state.agent;
    for (const auto& [name, partner] : agent.partners()) {
      if (partner.peer) partners.push_back({name, partner.peer->boot, partner.heard});
    }
    if (const auto& slurm = agent.settings())
      cluster_size = std::max(cluster_size, slurm->node_count);
    const Node* self = agent.view().find(config.node);
    const auto record = self != nullptr ? record_of(*self) : std::nullopt;
    drained_for_health = record && record->cause == Cause::health;
  }

  const HealthSettings& settings() const { return config.settings.health; }
  Duration survey_window() const { return survey_per_node * static_cast<long>(cluster_size); }
};

HealthMonitor::HealthMonitor(SharedState& shared, const std::string& sysfs)
    : shared_(shared), sysfs_(sysfs), sampler_(sysfs) {
  shared.change([&](State& state) {
    HistoryFile file = open_history(state.config, state.boot_id, now().wall);
    path_ = std::move(file.path);
    history_ = std::move(file.history);
    opened_for_ = {state.config.node, state.config.settings.health.history_file};
    state.amend_health = [this](Amendment amendment) { amend(std::move(amendment)); };
    hand_over(state, history_);
  });
}

void HealthMonitor::on_ports(const State& state, const std::vector<Port>& ports,
                             const Names& blinked) {
  const std::lock_guard lock(mutex_);
  if (notices_.size() >= max_notices) notices_.pop_back();
  notices_.push_back({ports, blinked, moment_of(state)});
  news_.notify_one();
}

void HealthMonitor::on_reload() {
  const std::lock_guard lock(mutex_);
  reloaded_ = true;
  news_.notify_one();
}

void HealthMonitor::amend(Amendment amendment) {
  const std::lock_guard lock(mutex_);
  if (amendments_.size() < max_notices) amendments_.push_back(std::move(amendment));
  news_.notify_one();
}

// The node may have learnt its name, or a reload may name another file.
void HealthMonitor::follow_file(const Context& context) {
  const std::pair wanted(context.config.node, context.settings().history_file);
  if (std::exchange(opened_for_, wanted) == wanted) return;
  const HistoryFile file = open_history(context.config, history_.boot, context.moment.now.wall);
  path_ = file.path;
  history_.merge(file.history.events);
  history_.since = std::min(history_.since, file.history.since);
}

std::vector<HealthMonitor::Notice> HealthMonitor::await_notices() {
  std::unique_lock lock(mutex_);
  news_.wait_for(lock, wake_ - now().uptime,
                 [&] { return reloaded_ || !notices_.empty() || !amendments_.empty(); });
  for (const auto& amendment : std::exchange(amendments_, {})) amendment(history_);
  if (std::exchange(reloaded_, false)) {
    sample_due_ = {};
    survey_due_ = never;
  }
  return std::exchange(notices_, {});
}

void HealthMonitor::run() {
  for (;;) {
    const auto notices = await_notices();
    wake_ = now().uptime + alert_time;
    attempt("health", [&] { take_turn(notices); });
  }
}

void HealthMonitor::take_turn(const std::vector<Notice>& notices) {
  const Context context = shared_.read([](const State& state) { return Context(state); });
  const HealthSettings& settings = context.settings();
  const Tray& tray = context.config.tray;
  const Now time = context.moment.now;
  history_.node = context.config.node;
  follow_file(context);
  for (const auto& notice : notices) {
    ports_ = notice.ports;
    track_states(history_, ports_, notice.blinked, context.config.ports, notice.moment);
    alert_until_ = time.uptime + alert_time;
  }
  for (const auto& partner : context.partners) track_partner(history_, partner, tray);
  const bool samples = !notices.empty() || time.uptime >= sample_due_;
  if (samples) {
    // A reload may have changed which ports count.
    track_states(history_, ports_, {}, context.config.ports, context.moment);
    track_readings(history_, sampler_.read(history_), settings, context.moment);
    sample_due_ = time.uptime + (has_unseen_drops(history_) ? settle_time : settings.sample_time);
  }
  judge_fitness(history_, settings, time.wall);
  if (samples || history_.revision != published_) publish(context.config);

  admit(context);
  plan_survey(context, !notices.empty());
  const bool surveys = time.uptime >= survey_due_;
  if (surveys) survey(context);
  if (surveys || history_.revision != published_) publish(context.config);

  const bool alert = time.uptime < alert_until_ || !history_.fault.empty();
  wake_ = std::min({sample_due_, survey_due_, alert ? time.uptime + alert_tick : never});
}

void HealthMonitor::plan_survey(const Context& context, bool ports_changed) {
  if (context.settings().manager_check_time == 0s) {
    survey_due_ = never;
  } else if (ports_changed || survey_due_ == never) {
    // A new master is busy enough without every node asking who it is.
    const Duration delay(stable_hash(history_.node) % (context.survey_window().count() + 1));
    survey_due_ = std::min(
        survey_due_, std::max(context.moment.now.uptime + delay, surveyed_ + min_survey_pause));
  }
}

void HealthMonitor::survey(const Context& context) {
  for (auto& port : history_.ports) {
    std::string why_not;
    const bool asks = port.port.active() && port.port.on_fabric();
    ManagerSurvey answer = asks ? survey_managers(sysfs_, port.port, why_not) : ManagerSurvey();
    track_survey(history_, port, std::move(answer), now().wall);
    if (asks && why_not != std::exchange(errors_[port.port.name()], why_not) && !why_not.empty()) {
      log("cannot ask the subnet manager on {}: {}", port.port.name(), why_not);
    }
  }
  surveyed_ = now().uptime;
  survey_due_ = surveyed_ +
                std::max<Duration>(context.settings().manager_check_time, context.survey_window());
}

void HealthMonitor::admit(const Context& context) {
  const int percent = context.settings().drain_percent;
  if (!admission_.must_count(history_, context.drained_for_health, context.cluster_size,
                             context.moment.now.uptime)) {
    return;
  }
  std::optional<bool> room;
  attempt("the count of drained nodes", [&] {
    room = percent > 0 && has_room_to_drain(read_slurm({.all_nodes = true}), history_.node,
                                            context.config.tray.nodes().size(), percent);
  });
  ::malloc_trim(0);  // Every node was in memory for a moment.
  if (room == false && history_.standing != Standing::withheld) {
    log("not draining for health: HealthDrainPercent={} is reached", percent);
  }
  admission_.counted(history_, room, context.cluster_size, now().uptime);
}

void HealthMonitor::publish(const NodeConfig& config) {
  const HealthSettings& settings = config.settings.health;
  if (std::exchange(published_, history_.revision) != history_.revision) {
    attempt("the history", [&] { save_history(path_, history_); });
    ::malloc_trim(0);
  }
  shared_.change([&](State& state) {
    if (state.health->fault != history_.fault) {
      log_line(history_.fault.empty() ? "the link is fit again" : history_.fault);
    }
    hand_over(state, history_);
  });
  if (settings.metrics_file.empty()) return;
  attempt("the metrics", [&] {
    replace_file(path_for(settings.metrics_file, config.node),
                 format_metrics(shared_.read(current_health)));
  });
}

// A failure is logged when it first happens, and not again until it has changed.
void HealthMonitor::attempt(const std::string& subject, const std::function<void()>& action) {
  try {
    action();
    errors_.erase(subject);
  } catch (const std::exception& error) {
    if (std::exchange(errors_[subject], error.what()) != error.what())
      log("{}: {}", subject, error.what());
  }
}

}  // namespace sharedio
