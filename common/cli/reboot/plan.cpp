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
#include "common/roll/ledger.h"

namespace sharedio {
namespace {

struct Totals {
  std::size_t due = 0;
  std::size_t open_ended = 0;
  WallTime last_reboot{};
  WallTime end{};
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
    totals.end = std::max(totals.end, tray.move.back_at);
    totals.idle_hours += hours(tray.idle.value_or(0s));
    if (tray.move.backfills) totals.backfill_hours += hours(tray.idle.value_or(0s));
  }
  return totals;
}

const char* action_of(const Forecast& tray, const RollRules& rules) {
  if (!tray.due) return name_of(tray.move.state);
  return rules.force ? "force" : tray.move.backfills ? "backfill" : "drain";
}

void print_as_json(const std::vector<TrayFacts>& trays, const std::vector<Forecast>& plan,
                   const RollRules& rules, const Totals& totals, const Names& warnings) {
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
           {"expected_end", totals.open_ended == 0 ? totals.end : WallTime{}},
           {"warnings", warnings},
           {"jobs_past_deadline", jobs_past_deadline(trays, plan, rules)},
           {"idle_node_hours", totals.idle_hours},
           {"backfill_node_hours", totals.backfill_hours}};
  out["steps"] = Json::array();
  for (const auto& step : rules.steps.list) out["steps"].push_back(step.text);
  out["trays"] = std::move(entries);
  print_json(out);
}

void print_as_table(const std::vector<TrayFacts>& trays, const std::vector<Forecast>& plan,
                    const RollRules& rules, WallTime time) {
  std::vector<std::size_t> order(trays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](auto i) { return plan[i].reboot_at.value_or(WallTime::max()); });
  std::vector<Names> rows{{"TRAY", "ACTION", rules.steps.empty() ? "REBOOTS" : "BEGINS",
                           "IDLE NODE-HOURS", "WAITS FOR"}};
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
  if (rules.steps.skip_if) say("The plan has not asked SkipIf, which may leave trays out.");
  for (std::size_t i = 0; i < rules.steps.list.size(); ++i)
    say("Each tray's " + rules.steps.place_of(i));
  say(fmt::format("Trays to {}: {}, at most {} at a time.",
                  rules.steps.empty() ? "reboot" : "update", totals.due, rules.max_trays));
  if (totals.due == 0) return;
  say(totals.open_ended == 0
          ? fmt::format("By the jobs' limits, the last {} is at {}, and the roll ends at {}.",
                        rules.steps.empty() ? "reboot" : "turn", local_time(totals.last_reboot),
                        local_time(totals.end))
          : fmt::format("For {} of them the wait has no known end.", totals.open_ended));
  say(fmt::format(
      "Idle until then: {:.2f} node-hours, of which backfill offers {:.2f} to short jobs.",
      totals.idle_hours, totals.backfill_hours));
}

// It points into its own view, which has the ledger that the roll would write.
struct WholePlan {
  WholePlan(const RollSetup& setup, const std::vector<TrayMemory>& memories)
      : view(setup.view), rules(setup.rules) {
    foresee(view.reservations.value(), enrol(setup.members, view, rules, time));
    Grouping(setup).update(view, rules);
    trays = survey(setup.trays, view, rules);
    turns = forecast(trays, memories, rules, view, time);
  }

  Names warnings() const {
    Names found;
    if (rules.deadline == unknown_time) return found;
    for (const auto& job : jobs_past_deadline(trays, turns, rules))
      found.push_back("in the way of the deadline: " + describe(job));
    const auto late = std::ranges::count_if(
        turns, [&](const Forecast& tray) { return tray.due && tray.move.turn >= rules.deadline; });
    if (late > 0) {
      found.push_back(fmt::format(
          "by the jobs' limits, {} of the trays would not begin before the deadline, {}", late,
          local_time(rules.deadline)));
    }
    return found;
  }

  WallTime time = now().wall;
  SlurmView view;
  RollRules rules;
  std::vector<TrayFacts> trays;
  std::vector<Forecast> turns;
};

}  // namespace

Names deadline_warnings(const RollSetup& setup, const std::vector<TrayMemory>& memories) {
  return setup.rules.deadline == unknown_time ? Names() : WholePlan(setup, memories).warnings();
}

int print_plan(const RollSetup& setup, const std::vector<TrayMemory>& memories, Names warnings,
               bool json) {
  const WholePlan plan(setup, memories);
  const Totals totals = totals_of(plan.turns);
  std::ranges::copy(plan.warnings(), std::back_inserter(warnings));
  if (json) {
    print_as_json(plan.trays, plan.turns, plan.rules, totals, warnings);
  } else {
    print_as_table(plan.trays, plan.turns, plan.rules, plan.time);
    print_totals(totals, plan.rules);
    for (const auto& warning : warnings) say("Warning: " + warning);
  }
  return totals.faults ? exit_fault : exit_ok;
}

}  // namespace sharedio
