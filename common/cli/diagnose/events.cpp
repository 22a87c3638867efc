// sharedio events
#include "common/cli/diagnose/events.h"

#include <fmt/core.h>

#include "common/cli/gather.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/fabric/history_json.h"
#include "common/ipc/json.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

struct EventsOptions {
  Names nodes;
  std::optional<double> hours;
  bool drops = false;
  bool json = false;
};

using NodeEvent = std::pair<const History*, const Event*>;

std::vector<NodeEvent> in_time_order(const std::vector<History>& nodes) {
  std::vector<NodeEvent> events;
  for (const auto& history : nodes) {
    for (const auto& event : history.events) events.emplace_back(&history, &event);
  }
  std::ranges::stable_sort(events, {}, [](const NodeEvent& entry) { return entry.second->time; });
  return events;
}

int show_events(const EventsOptions& options) {
  Config config;
  try {
    config = config_or_none();
  } catch (const InputError& error) {
    if (!options.nodes.empty()) throw;
    log_line(error.what());  // This node's daemon can be asked all the same.
  }
  Gathered gathered = options.nodes.empty() ? Gathered{.nodes = {ask_own_daemon()}}
                                            : ask_selected(config, options.nodes);
  const WallTime time = now().wall;
  for (const auto& entry : gathered.silent) gathered.nodes.push_back({.node = entry.first});
  const WallTime since = options.hours
                             ? time - std::chrono::seconds(static_cast<long>(*options.hours * 3600))
                             : WallTime{};
  Names cut;
  if (const auto error = add_stored_events(config, gathered.nodes, since, cut); !error.empty())
    log("earlier boots may be incomplete: {}", error);
  if (!cut.empty())
    log("only the newest events of {} are shown", printable(compress_hostlist(cut), 200));
  for (auto& history : gathered.nodes) {
    std::erase_if(history.events, [&](const Event& event) {
      return (options.drops && !event.is_unplanned_drop()) || event.time < since;
    });
  }
  if (options.json) {
    Json events = Json::array();
    for (const auto& [history, event] : in_time_order(gathered.nodes)) {
      events.emplace_back(*event)["node"] = history->node;
    }
    print_json({{"events", std::move(events)}, {"silent", gathered.silent}});
  } else if (const auto rows = event_rows(gathered.nodes); rows.size() > 1) {
    print_table(rows);
  } else {
    fmt::print("No events.\n");
  }
  return report_silent(gathered) ? exit_ok : exit_fault;
}

const Registration events_command(
    "events", "Show the links' history, and what surrounded each drop", [](Command command) {
      auto& options = command.options<EventsOptions>();
      command.add("nodes", options.nodes, "Host lists, partitions or ALL (default: this node)");
      command.add("--hours", options.hours, "Only the last so many hours");
      command.add("--drops", options.drops, "Only the drops that were not planned");
      command.add("--json", options.json, "Print JSON");
      command.action([&options] { return show_events(options); });
    });

}  // namespace

std::vector<Names> event_rows(const std::vector<History>& nodes) {
  std::vector<Names> rows{{"TIME", "NODE", "PORT", "EVENT", "DETAIL"}};
  for (const auto& [history, event] : in_time_order(nodes)) {
    const std::string around = describe_surroundings(*event);
    rows.push_back({local_time(event->time), history->node, event->port, name_of(event->kind),
                    event->text + (around.empty() ? "" : ": " + around)});
  }
  return rows;
}

}  // namespace sharedio
