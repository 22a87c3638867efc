#include "common/health/fitness.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "common/core/hold.h"
#include "common/core/link.h"

namespace sharedio {
namespace {

constexpr int spread_factor = 10;
// Reasons carry whole seconds, so after this every drain that ties with ours can be seen.
constexpr Duration tie_time = 2s;
constexpr Duration min_recount = 10s;

bool is_flap(const Event& event, const PortHistory& port) {
  return event.is_unplanned_drop() && !event.partner_reboot && event.down_for &&
         event.port == port.port.name();
}

WallTime end_of(const Event& drop) { return drop.time + drop.down_for.value_or(0s); }

std::string fault_of(const History& history, const PortHistory& port,
                     const HealthSettings& settings, WallTime now) {
  const auto since = [&](std::chrono::seconds span) {
    return std::max(now - span, history.cleared);
  };
  const auto flaps = std::ranges::count_if(history.events, [&](const Event& event) {
    return is_flap(event, port) && event.time >= since(settings.flap_time);
  });
  if (settings.flap_limit > 0 && flaps >= settings.flap_limit) {
    return fmt::format("link flaps: {} dropped {} times within {} s", port.port.name(), flaps,
                       settings.flap_time.count());
  }
  const Counters errors = port.errors_since(since(1h), false);
  if (settings.error_limit > 0 &&
      total(errors, Counts::bad_signal) > static_cast<std::uint64_t>(settings.error_limit)) {
    return fmt::format("link errors: {} counted {} within an hour, over the limit of {}",
                       port.port.name(), describe_rises(errors, Counts::bad_signal),
                       settings.error_limit);
  }
  return {};
}

// Any flap breaks the quiet. Errors do only while they come faster than the limit allows.
WallTime last_trouble(const History& history, const PortHistory& port,
                      const HealthSettings& settings, WallTime now) {
  WallTime last{};
  for (const auto& event : history.events) {
    if (settings.flap_limit > 0 && is_flap(event, port)) last = std::max(last, end_of(event));
  }
  const auto span = std::min<std::chrono::seconds>(settings.quiet_time, 1h);
  const auto errors = total(port.errors_since(now - span, false), Counts::bad_signal);
  const auto allowed = static_cast<std::uint64_t>(settings.error_limit * span / 1h);
  if (settings.error_limit > 0 && errors > allowed) last = std::max(last, port.errors.back().time);
  return last;
}

void set_standing(History& history, Standing standing) {
  if (history.standing != standing) ++history.revision;
  history.standing = standing;
}

}  // namespace

void judge_fitness(History& history, const HealthSettings& settings, WallTime now) {
  for (const auto& port : history.ports) {
    if (!port.used) continue;
    if (!history.fault.empty()) {
      history.last_trouble =
          std::max(history.last_trouble, last_trouble(history, port, settings, now));
    } else if (history.fault = fault_of(history, port, settings, now); !history.fault.empty()) {
      history.faulty_port = port.port.name();
      history.last_trouble = now;
      history.standing = Standing::waiting;
      history.add({now, EventKind::unfit, history.faulty_port, history.fault});
    }
  }
  if (history.fault.empty() || now - history.last_trouble < settings.quiet_time) return;
  history.add({now, EventKind::fit, history.faulty_port,
               fmt::format("quiet for {} s", settings.quiet_time.count())});
  history.fault.clear();
  history.faulty_port.clear();
  history.cleared = now;
  history.standing = Standing::fit;
}

void note_repair(History& history, WallTime time) {
  if (time <= history.repaired) return;
  history.add({time, EventKind::fit, history.faulty_port, "repaired: sharedio clear"});
  history.repaired = time;
  history.cleared = std::max(history.cleared, time);
  history.fault.clear();
  history.faulty_port.clear();
  history.took_link.clear();
  history.standing = Standing::fit;
  // The new cable may be of another kind.
  for (auto& port : history.ports) port.best_gbps = 0;
}

bool has_room_to_drain(const SlurmView& view, const std::string& node, std::size_t tray_size,
                       int percent) {
  const auto place_of = [](const Node* other) {
    const auto record = other != nullptr ? record_of(*other) : std::nullopt;
    return record && record->cause == Cause::health ? other->reason_time : WallTime::max();
  };
  const WallTime own = place_of(view.find(node));
  const auto ahead = std::ranges::count_if(view.nodes, [&](const Node& other) {
    const WallTime place = place_of(&other);
    return place != WallTime::max() && std::tie(place, other.name) < std::tie(own, node);
  });
  const std::size_t limit = std::max(tray_size, view.nodes.size() * percent / 100);
  return percent > 0 && static_cast<std::size_t>(ahead) < limit;
}

bool Admission::must_count(History& history, bool shown, std::size_t cluster_size, Uptime now) {
  // Another drain of ours has replaced it for a while, and it has lost its place.
  if (history.standing == Standing::confirmed && !shown) set_standing(history, Standing::admitted);
  const bool admitted = history.standing == Standing::admitted;
  if (history.standing == Standing::fit || history.standing == Standing::confirmed ||
      (admitted && !shown)) {
    due_ = never;
  } else if (due_ == never) {
    due_ = now + spread_factor * spread_delay(history.node, cluster_size) +
           (admitted ? tie_time : Duration());
  }
  return now >= due_;
}

void Admission::counted(History& history, std::optional<bool> room, std::size_t cluster_size,
                        Uptime now) {
  if (room == true) {
    set_standing(history, history.drains() ? Standing::confirmed : Standing::admitted);
    due_ = never;
    return;
  }
  if (room == false) set_standing(history, Standing::withheld);
  due_ = now + std::max(min_recount, 4 * spread_factor * spread_window(cluster_size));
}

}  // namespace sharedio
