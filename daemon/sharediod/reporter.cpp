#include "daemon/sharediod/reporter.h"

#include <malloc.h>

#include "common/controller/client.h"
#include "common/controller/messages.h"
#include "common/health/fitness.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

constexpr Duration first_retry = 1s;
constexpr Duration longest_retry = 60s;

// Nothing until the node has taken in what the controller had, which it would otherwise replace.
std::optional<Keepsake> keepsake_of(const State& state) {
  const History& history = *state.health;
  if (!history.recalled || !state.diary.last_boot) return std::nullopt;
  const Memory& memory = state.agent.memory();
  return Keepsake{.boot = memory.boot,
                  .ports = format_used_ports(memory.link.used),
                  .fault = history.fault,
                  .faulty_port = history.faulty_port,
                  .drains = history.drains(),
                  .cleared = history.cleared,
                  .repaired = history.repaired,
                  .took_link = history.took_link,
                  .open = state.diary.open};
}

class Reporter {
 public:
  explicit Reporter(SharedState& shared)
      : shared_(shared),
        amend_(shared.read([](const State& state) { return state.amend_health; })) {}

  void take_turn() {
    const bool pauses = now().uptime < due_;
    shared_.await_for(pauses ? due_ - now().uptime : 1h, [&](const State& state) {
      return state.reporting.flushed < state.reporting.flushes || (!pauses && has_news(state));
    });
    const Reporting before = shared_.read([](const State& state) { return state.reporting; });
    std::string error;
    try {
      while (exchange()) ::malloc_trim(0);
      retry_ = due_ = {};
    } catch (const std::exception& failure) {
      error = failure.what();
      retry_ = std::clamp(2 * retry_, first_retry, longest_retry);
      // The nodes of a storm do not all come back at once.
      due_ = now().uptime + retry_ / 2 + Duration(stable_hash(node_) % (retry_.count() / 2));
    }
    if (error != before.error)
      log_line(error.empty() ? "sharedioctld has all of this node's reports" : error);
    const auto note = [&](Reporting& reporting) {
      reporting.error = error;
      reporting.flushed = before.flushes;
      reporting.has_tried = true;
    };
    Reporting after = before;
    note(after);
    if (after != before) shared_.change([&](State& state) { note(state.reporting); });
  }

 private:
  bool has_news(const State& state) const {
    return state.reports() && (!is_known(state) || state.health != compared_ ||
                               !state.diary.unsent.empty() || keepsake_of(state) != keepsake_);
  }

  bool is_known(const State& state) const {
    return state.config.node == node_ && state.config.settings.controller.host == controller_ &&
           has_recalled_;
  }

  // Returns whether there may be more.
  bool exchange() {
    Settings settings;
    Report report;
    std::shared_ptr<const History> history;
    const bool goes_on = shared_.read([&](const State& state) {
      if (!has_news(state)) return false;
      has_recalled_ = is_known(state);
      settings = state.config.settings;
      node_ = state.config.node;
      controller_ = settings.controller.host;
      history = state.health;
      report = {.node = node_, .entries = state.diary.unsent, .keepsake = keepsake_of(state)};
      return true;
    });
    if (goes_on) has_recalled_ ? send(settings, std::move(report), history) : recall(settings);
    return goes_on;
  }

  void recall(const Settings& settings) {
    const auto recalled =
        ask_controller(settings, {{"op", "recall"}, {"node", node_}}).get<Recall>();
    shared_.change([&](State& state) {
      if (!state.diary.last_boot) state.agent.on_used_ports(recalled.keepsake.ports, now());
      take_up(state.diary, recalled.keepsake);
    });
    amend_([recalled](History& history) { carry_over(history, recalled, now().wall); });
    has_recalled_ = true;
    compared_.reset();
    stored_.clear();
    keepsake_.reset();
  }

  void send(const Settings& settings, Report report,
            const std::shared_ptr<const History>& history) {
    const auto is_in = [](const std::vector<Event>& events, const Event& event) {
      return std::ranges::find(events, event) != events.end();
    };
    std::erase_if(stored_, [&](const Event& event) { return !is_in(history->events, event); });
    std::vector<Event> events;
    std::ranges::copy_if(history->events, std::back_inserter(events),
                         [&](const Event& event) { return !is_in(stored_, event); });
    const auto keepsake = report.keepsake;
    if (keepsake == keepsake_) report.keepsake.reset();
    std::ptrdiff_t room = max_report_size - std::ssize(json_text(report.keepsake));
    auto entries = std::exchange(report.entries, {});
    report.entries = take_what_fits(entries, room);
    report.events = take_what_fits(events, room);
    if (!report.entries.empty() || !report.events.empty() || report.keepsake) {
      Json request = report;
      request["op"] = "report";
      const auto repaired = ask_controller(settings, request).at("repaired").get<WallTime>();
      if (repaired > history->repaired)
        amend_([repaired](History& own) { note_repair(own, repaired); });
    }
    if (!report.entries.empty())
      shared_.change([&](State& state) { strike_sent(state.diary, report.entries); });
    std::ranges::move(report.events, std::back_inserter(stored_));
    keepsake_ = keepsake;
    if (events.empty()) compared_ = history;
  }

  SharedState& shared_;
  decltype(State::amend_health) amend_;
  std::string node_;
  std::string controller_;
  bool has_recalled_ = false;

  // As the controller has them. A daemon that starts sends all again, which doubles none.
  std::vector<Event> stored_;
  std::optional<Keepsake> keepsake_;
  std::shared_ptr<const History> compared_;

  Duration retry_{};
  Uptime due_{};
};

}  // namespace

void report_to_controller(SharedState& shared) {
  Reporter reporter(shared);
  for (;;) reporter.take_turn();
}

void flush_reports(SharedState& shared, Duration limit) {
  if (!shared.read([](const State& state) { return state.reports(); })) return;
  const auto ticket = shared.change([](State& state) { return ++state.reporting.flushes; });
  shared.await_for(limit, [&](const State& state) { return state.reporting.flushed >= ticket; });
}

}  // namespace sharedio
