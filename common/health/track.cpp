#include "common/health/track.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace sharedio {
namespace {

using std::chrono::seconds;

constexpr seconds error_lookback = 120s;
constexpr seconds error_event_pause = 600s;
// A port learns of a new master only as it comes back. After longer than this, that says nothing.
constexpr seconds short_outage = 120s;
// From a host's adapter coming up to its daemon answering.
constexpr seconds longest_boot = 600s;
constexpr Duration shortest_traffic_sample = 500ms;
constexpr std::size_t max_error_samples = 64;
constexpr int max_unseen_drops = 32;
constexpr double cooling_margin = 3;

// udev renames a device after it appears.
bool is_same(const Port& a, const Port& b) {
  return a.number == b.number &&
         (a.device == b.device || (!a.node_guid.empty() && a.node_guid == b.node_guid));
}

Event* last_event(History& history, EventKind kind, const std::string& port) {
  for (auto event = history.events.rbegin(); event != history.events.rend(); ++event) {
    if (event->kind == kind && event->port == port) return &*event;
  }
  return nullptr;
}

void add_event(History& history, const PortHistory& port, EventKind kind, WallTime time,
               std::string text) {
  history.add({.time = time, .kind = kind, .port = port.port.name(), .text = std::move(text)});
}

void note_drop(History& history, PortHistory& port, const Moment& moment, std::string text,
               std::optional<seconds> down_for) {
  const WallTime now = moment.now.wall;
  const Event* failover = last_event(history, EventKind::failover, port.port.name());
  Event drop{.time = now,
             .port = port.port.name(),
             .text = std::move(text),
             .planned = moment.planned,
             .failover = failover != nullptr && now - failover->time <= failover_margin,
             .down_for = down_for,
             .celsius = port.celsius,
             .traffic_gbps = port.traffic_gbps,
             .errors = port.errors_since(now - error_lookback, true),
             .jobs = moment.jobs};
  drop.errors.erase("link_downed");
  drop.jobs.resize(std::min(drop.jobs.size(), max_jobs_per_event));
  history.add(std::move(drop));
  ++(moment.planned ? port.planned_drops : port.drops);
  port.dropped = true;
  port.excused = port.excused || moment.planned;
}

void note_failover(History& history, PortHistory& port, WallTime now, std::string text) {
  for (auto& event : history.events) {
    if (event.kind != EventKind::drop || event.port != port.port.name()) continue;
    const seconds outage = event.down_for.value_or(now - event.time);
    const WallTime end = event.time + (outage <= short_outage ? outage : 0s);
    event.failover = event.failover || now - end <= failover_margin;
  }
  ++port.failovers;
  add_event(history, port, EventKind::failover, now, std::move(text));
}

void track_manager_lid(History& history, PortHistory& port, WallTime now) {
  const std::uint32_t lid = port.port.sm_lid.value_or(0);
  if (!port.port.active() || lid == 0) return;
  const std::uint32_t before = std::exchange(port.manager_lid, lid);
  if (before == lid) return;
  ++history.revision;
  if (before == 0) return;
  // The survey may have been the first to tell.
  const Manager* master = port.survey.master();
  if (master != nullptr && master->lid == lid) return;
  port.manager_guid.clear();
  port.survey = {};
  note_failover(history, port, now, fmt::format("the master moved from LID {} to {}", before, lid));
}

void track_state(History& history, PortHistory& port, const Port* fresh, bool blinked,
                 const Moment& moment) {
  const WallTime now = moment.now.wall;
  const bool was_active = port.port.active();
  const bool active = fresh != nullptr && fresh->active();
  Event* const outage = last_event(history, EventKind::drop, port.port.name());
  const bool returns = active && !was_active && outage != nullptr && !outage->down_for;
  if (returns) outage->down_for = std::max(now - outage->time, 0s);

  Port next = fresh != nullptr ? *fresh : port.port;
  next.counters = std::move(port.port.counters);
  // The samples follow the rate of a port that stays up, and note its changes.
  if (was_active && active && !blinked) next.rate = port.port.rate;
  if (fresh == nullptr) next.state = next.physical_state = "";
  port.port = std::move(next);
  port.used = port.used || active;
  if (active != was_active) ++history.revision;

  if (was_active && (!active || blinked)) {
    const std::string how = fresh == nullptr ? "the device is gone"
                            : active         ? "the link dropped and came back at once"
                                             : "the port went " + fresh->state;
    note_drop(history, port, moment, how, active ? std::optional(0s) : std::nullopt);
    --port.unseen_drops;
  }
  if (returns) add_event(history, port, EventKind::up, now, "ACTIVE at " + port.port.rate);
  track_manager_lid(history, port, now);
}

void track_temperature(History& history, PortHistory& port, std::optional<double> celsius,
                       const HealthSettings& settings, WallTime now) {
  port.celsius = celsius;
  if (!celsius) return;
  // The samples that a drop causes would make the adapter look hot more often than it is.
  if (!port.dropped) ++port.samples;
  if (!port.dropped && *celsius >= settings.hot_celsius) ++port.hot_samples;
  const bool hot = *celsius >= settings.hot_celsius - (port.hot ? cooling_margin : 0);
  if (hot == std::exchange(port.hot, hot)) return;
  add_event(history, port, hot ? EventKind::hot : EventKind::cooled, now,
            fmt::format("the adapter is at {:.0f} C", *celsius));
}

void track_rate(History& history, PortHistory& port, const Port& fresh, WallTime now) {
  const auto gigabits = fresh.gigabits();
  if (!fresh.active() || !port.port.active() || !gigabits) return;
  const bool changed = std::exchange(port.port.rate, fresh.rate) != fresh.rate;
  if (port.best_gbps > 0 && (changed || (port.dropped && *gigabits < port.best_gbps))) {
    add_event(history, port, EventKind::rate, now,
              fmt::format("{}; its best was {:g} Gb/sec", fresh.rate, port.best_gbps));
  }
  if (*gigabits > port.best_gbps) ++history.revision;
  port.best_gbps = std::max(port.best_gbps, *gigabits);
}

void keep_errors(History& history, PortHistory& port, const Counters& errors, WallTime now) {
  port.errors.push_back({.time = now, .errors = errors, .with_drop = port.dropped});
  if (port.errors.size() > max_error_samples) {
    const auto next_like = std::ranges::find(port.errors.begin() + 1, port.errors.end(),
                                             port.errors[0].with_drop, &ErrorSample::with_drop);
    if (next_like != port.errors.end()) add_to(next_like->errors, port.errors[0].errors);
    port.errors.erase(port.errors.begin());
  }
  const Event* last = last_event(history, EventKind::errors, port.port.name());
  if (total(errors, Counts::bad_signal) > 0 &&
      (last == nullptr || now - last->time >= error_event_pause)) {
    add_event(history, port, EventKind::errors, now, describe_rises(errors));
  }
}

Counters track_counters(History& history, PortHistory& port, const Counters& fresh, Now now) {
  const CounterChanges changes = changes_between(port.port.counters, fresh);
  const Names stuck_before = saturated(port.port.counters);
  if (port.port.counters.size() < fresh.size() || !changes.errors.empty()) ++history.revision;
  // A counter that cannot be read just now keeps its last value to be compared with.
  for (const auto& [name, value] : fresh) port.port.counters[name] = value;
  for (const auto& name : saturated(fresh)) {
    if (contains(stuck_before, name)) continue;
    add_event(history, port, EventKind::saturated, now.wall, name + " is stuck at its maximum");
  }
  const Duration elapsed = now.uptime - port.sampled.value_or(now.uptime);
  if (elapsed >= shortest_traffic_sample && changes.bytes) {
    port.traffic_gbps =
        8e-6 * static_cast<double>(*changes.bytes) / static_cast<double>(elapsed.count());
  }
  port.sampled = now.uptime;
  std::erase_if(port.errors, [&](const ErrorSample& old) { return now.wall - old.time > 1h; });
  if (port.excused) return {};
  if (changes.reset) {
    add_event(history, port, EventKind::counters_reset, now.wall, "the counters were reset");
  }
  return changes.errors;
}

// The sample that follows a drop at once shows what led up to it.
void complete_drop(History& history, const PortHistory& port, const Counters& errors,
                   WallTime now) {
  Event* const drop = last_event(history, EventKind::drop, port.port.name());
  if (!port.dropped || drop == nullptr || now - drop->time > failover_margin) return;
  add_to(drop->errors, errors);
  drop->errors.erase("link_downed");
  if (port.celsius) drop->celsius = port.celsius;
  drop->traffic_gbps = std::max(drop->traffic_gbps, port.traffic_gbps);
  ++history.revision;
}

void track_reading(History& history, PortHistory& port, const Reading& reading,
                   const HealthSettings& settings, const Moment& moment) {
  const WallTime now = moment.now.wall;
  port.excused = port.excused || moment.planned;
  for (int i = 0; i < port.unseen_drops && !port.excused; ++i) {
    note_drop(history, port, moment, "link_downed rose between two readings of the state", 0s);
  }
  port.unseen_drops = std::min(port.unseen_drops, 0);

  const Counters errors = track_counters(history, port, reading.port.counters, moment.now);
  const auto downs = std::min<std::uint64_t>(total(errors, Counts::drops), max_unseen_drops);
  port.unseen_drops += static_cast<int>(downs);
  port.dropped = port.dropped || downs > 0;
  if (!errors.empty()) keep_errors(history, port, errors, now);
  track_temperature(history, port, reading.celsius, settings, now);
  track_rate(history, port, reading.port, now);
  complete_drop(history, port, errors, now);
  if (!port.port.active()) return;
  port.unseen_drops = std::max(port.unseen_drops, 0);
  port.dropped = false;
  port.excused = moment.planned;
}

}  // namespace

bool is_judged(const Port& port, const std::optional<Names>& expected) {
  return expected ? contains(*expected, port.name()) : port.on_fabric();
}

void track_states(History& history, const std::vector<Port>& ports, const Names& blinked,
                  const std::optional<Names>& expected, const Moment& moment) {
  const auto find = [&](const Port& known) -> const Port* {
    auto found = std::ranges::find(ports, known.name(), &Port::name);
    if (found == ports.end()) {
      found = std::ranges::find_if(ports, [&](const Port& port) { return is_same(known, port); });
    }
    return found == ports.end() ? nullptr : &*found;
  };
  std::erase_if(history.ports, [&](const PortHistory& known) {
    return !is_judged(known.port, expected) || (!known.used && find(known.port) == nullptr);
  });
  for (const auto& port : ports) {
    const bool known = std::ranges::any_of(
        history.ports, [&](const PortHistory& other) { return find(other.port) == &port; });
    if (known || !is_judged(port, expected)) continue;
    history.ports.push_back(
        {.port = {.device = port.device, .number = port.number}, .used = expected.has_value()});
  }
  for (auto& port : history.ports) {
    track_state(history, port, find(port.port), contains(blinked, port.port.name()), moment);
  }
}

void track_readings(History& history, const std::vector<Reading>& readings,
                    const HealthSettings& settings, const Moment& moment) {
  history.sampled = moment.now.wall;
  for (auto& port : history.ports) {
    for (const auto& reading : readings) {
      if (reading.port.name() == port.port.name()) {
        track_reading(history, port, reading, settings, moment);
      }
    }
  }
}

bool has_unseen_drops(const History& history) {
  return std::ranges::any_of(history.ports, [](const PortHistory& port) {
    return port.unseen_drops > 0 && !port.port.state.empty();
  });
}

void track_survey(History& history, PortHistory& port, ManagerSurvey survey, WallTime now) {
  const bool was_silent = port.survey.answers == false;
  if (survey.answers == false && !was_silent) {
    add_event(history, port, EventKind::manager_silent, now, "the subnet manager does not answer");
  } else if (survey.answers == true && was_silent) {
    add_event(history, port, EventKind::manager_answers, now, "a subnet manager answers again");
  }
  const Manager* master = survey.master();
  if (master != nullptr && master->guid != port.manager_guid) {
    ++history.revision;
    if (!std::exchange(port.manager_guid, master->guid).empty()) {
      note_failover(history, port, now, "the master is now " + describe(*master));
    }
  }
  port.survey = std::move(survey);
}

void track_partner(History& history, const PartnerSeen& partner, const Tray& tray) {
  const auto known = std::ranges::find(history.partners, partner.node, &PartnerSeen::node);
  if (known == history.partners.end()) {
    ++history.revision;
    return history.partners.push_back(partner);
  }
  const PartnerSeen before = std::exchange(*known, partner);
  if (before.boot == partner.boot) return;
  const bool is_client = tray.borrows_adapter(partner.node) && tray.lends_adapter(history.node);
  if (is_client && history.took_link == partner.node) history.took_link.clear();
  for (auto& event : history.events) {
    const WallTime end = event.down_for ? event.time + *event.down_for : partner.heard;
    if (event.kind != EventKind::drop || event.time < before.heard ||
        partner.heard - end > longest_boot)
      continue;
    if (tray.lends_adapter(partner.node)) event.partner_reboot = true;
    // The link went as the client fell silent, and came back as it did. A reset is no blink.
    if (is_client && !event.planned && event.down_for != 0s &&
        event.time - before.heard <= longest_boot)
      history.took_link = partner.node;
  }
  history.add({.time = partner.heard,
               .kind = EventKind::partner_reboot,
               .text = partner.node + " has rebooted"});
}

}  // namespace sharedio
