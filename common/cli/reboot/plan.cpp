#include "common/cli/reboot/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "common/arguments/command.h"
#include "common/cli/changing.h"
#include "common/cli/output.h"
#include "common/core/hostlist.h"
#include "common/ipc/facts_json.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/roll/forecast.h"

namespace sharedio {
namespace {

struct Totals {
  std::size_t due = 0;
  std::size_t open_ended = 0;
  WallTime last_reboot{};
  double idle_hours = 0;
  double backfill_hours = 0;
  bool faults = false;
};

double hours(std::chrono::seconds time) { return std::chrono::duration<double>(time) / 1h; }

Totals totals_of(const std::vector<Forecast>& plan) {
  Totals totals;
  for (const auto& tray : plan) {
    const TrayState state = tray.move.state;
    totals.faults = totals.faults || state == TrayState::failed || state == TrayState::skipped ||
                    !tray.move.left_out.empty();
    if (!tray.due) continue;
    ++totals.due;
    if (!tray.reboot_at) ++totals.open_ended;
    totals.last_reboot = std::max(totals.last_reboot, tray.reboot_at.value_or(WallTime{}));
    totals.idle_hours += hours(tray.idle.value_or(0s));
    if (tray.backfills) totals.backfill_hours += hours(tray.idle.value_or(0s));
  }
  return totals;
}

const char* action_of(const Forecast& tray, const RollRules& rules) {
  if (!tray.due) return name_of(tray.move.state);
  return rules.force ? "force" : tray.backfills ? "backfill" : "drain";
}

void print_as_json(const std::vector<TrayFacts>& trays, const std::vector<Forecast>& plan,
                   const RollRules& rules, const Totals& totals) {
  Json entries = Json::array();
  for (std::size_t i = 0; i < trays.size(); ++i) {
    const Forecast& tray = plan[i];
    Json& entry = entries.emplace_back();
    entry["host"] = trays[i].names.front();
    entry["nodes"] = trays[i].names;
    entry["action"] = action_of(tray, rules);
    entry["detail"] = tray.move.detail.empty() ? Json() : Json(tray.move.detail);
    entry["jobs"] = trays[i].jobs;
    entry["left_out"] = tray.move.left_out;
    entry["reboot_at"] = tray.reboot_at;
    entry["idle_node_hours"] = tray.idle ? Json(hours(*tray.idle)) : Json();
  }
  Json out{{"version", message_version},
           {"max_trays", rules.max_trays},
           {"last_reboot_at", totals.open_ended == 0 ? totals.last_reboot : WallTime{}},
           {"idle_node_hours", totals.idle_hours},
           {"backfill_node_hours", totals.backfill_hours}};
  out["trays"] = std::move(entries);
  print_json(out);
}

void print_as_table(const std::vector<TrayFacts>& trays, const std::vector<Forecast>& plan,
                    const RollRules& rules, WallTime time) {
  std::vector<std::size_t> order(trays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](auto i) { return plan[i].reboot_at.value_or(WallTime::max()); });
  std::vector<Names> rows{{"TRAY", "ACTION", "REBOOTS", "IDLE NODE-HOURS", "WAITS FOR"}};
  for (const auto i : order) {
    const Forecast& tray = plan[i];
    const std::string unknown = tray.due ? "unknown" : "";
    rows.push_back({compress_hostlist(trays[i].names), action_of(tray, rules),
                    !tray.reboot_at           ? unknown
                    : *tray.reboot_at == time ? "now"
                                              : local_time(*tray.reboot_at),
                    tray.idle ? fmt::format("{:.2f}", hours(*tray.idle)) : unknown,
                    tray.move.detail});
  }
  print_table(rows);
  for (const auto i : order) {
    for (const auto& why : plan[i].move.left_out) say("No reboot for a client: " + why);
    if (rules.force && plan[i].due) kill_jobs(trays[i].jobs, true);
  }
}

void print_totals(const Totals& totals, const RollRules& rules) {
  say(fmt::format("Trays to reboot: {}, at most {} at a time.", totals.due, rules.max_trays));
  if (totals.due == 0) return;
  say(totals.open_ended == 0
          ? "By the jobs' limits, the last reboot is at " + local_time(totals.last_reboot) + "."
          : fmt::format("For {} of them the wait has no known end.", totals.open_ended));
  say(fmt::format(
      "Idle until then: {:.2f} node-hours, of which backfill offers {:.2f} to short jobs.",
      totals.idle_hours, totals.backfill_hours));
}

}  // namespace

int print_plan(const std::vector<TrayFacts>& trays, const RollRules& rules, bool json) {
  const WallTime time = now().wall;
  const auto plan = forecast(trays, rules, time);
  const Totals totals = totals_of(plan);
  if (json) {
    print_as_json(trays, plan, rules, totals);
  } else {
    print_as_table(trays, plan, rules, time);
    print_totals(totals, rules);
  }
  return totals.faults ? exit_fault : exit_ok;
}

}  // namespace sharedio
