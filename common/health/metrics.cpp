#include "common/health/metrics.h"

#include <fmt/core.h>

#include "common/health/metrics_page.h"

namespace sharedio {
namespace {

void add_counters(Page& page, const Port& port, const std::string& labels) {
  const Names stuck = saturated(port.counters);
  for (const auto& kind : counter_kinds) {
    const auto found = port.counters.find(kind.name);
    if (found == port.counters.end()) continue;
    const std::string named = labels + "," + label("counter", kind.name);
    if (kind.counts == Counts::words) {
      page.add("port_data_bytes_total", "Data through the port.", named, 4 * found->second);
      continue;
    }
    page.add("port_errors_total", "The port's error counters.", named, found->second);
    page.add("port_errors_saturated", "Whether an error counter is stuck and hides new errors.",
             named, contains(stuck, kind.name));
  }
}

void add_port(Page& page, const PortHistory& history) {
  constexpr double bytes_per_gigabit = 1e9 / 8;
  const Port& port = history.port;
  const std::string labels =
      label("device", port.device) + "," + label("port", std::to_string(port.number));
  page.add("port_info", "The port's adapter.",
           join({labels, label("firmware", port.firmware), label("board", port.board_id),
                 label("description", port.description)},
                ","),
           1);
  page.add("port_used", "Whether the node depends on the port.", labels, history.used);
  page.add("port_active", "Whether the port is ACTIVE.", labels, port.active());
  if (const auto gigabits = port.gigabits(); gigabits && port.active()) {
    page.add("port_rate_bytes_per_second", "The link's rate.", labels,
             *gigabits * bytes_per_gigabit);
    page.add("port_best_rate_bytes_per_second", "The link's best rate in this boot.", labels,
             std::max(history.best_gbps, *gigabits) * bytes_per_gigabit);
  }
  page.add("port_temperature_celsius", "The adapter's temperature.", labels, history.celsius);
  page.add("port_drops_total", "Drops that were not planned.", labels, history.drops);
  page.add("port_planned_drops_total", "Drops during a planned reset.", labels,
           history.planned_drops);
  page.add("manager_failovers_total", "Changes of the master subnet manager.", labels,
           history.failovers);
  page.add("manager_answers", "Whether the master subnet manager answers.", labels,
           history.survey.answers);
  if (history.survey.answers == true) {
    page.add("managers", "The subnet managers on the fabric.", labels,
             history.survey.managers.size());
  }
  add_counters(page, port, labels);
}

}  // namespace

std::string format_metrics(const History& history) {
  Page page;
  page.add("sample_timestamp_seconds", "When the ports were last sampled.", "",
           history.sampled.time_since_epoch().count());
  page.add("link_unfit", "Whether a link flaps or errs past its threshold.", "",
           !history.fault.empty());
  page.add("drain_withheld", "Whether HealthDrainPercent lets this unfit node take jobs.", "",
           history.standing == Standing::withheld);
  page.add("reset_planned", "Whether a planned reset of the adapter is near or under way.", "",
           history.reset_planned);
  page.add("silent_partners", "Nodes of the tray whose daemon does not answer.", "",
           history.silent_partners.size());
  for (const auto& port : history.ports) add_port(page, port);
  return page.text();
}

}  // namespace sharedio
