#include "common/cli/reboot/link_reports.h"

#include "common/cli/registry.h"
#include "common/ipc/facts_json.h"
#include "common/os/machine.h"
#include "common/partner/call.h"

namespace sharedio {
namespace {

LinkReport report_from(const Json& status) {
  LinkReport report{.is_old = !status.contains("why_not_open")};
  // Our own seal is no fault. 0.1.0 knows of none.
  const Json& fault = status.at(report.is_old ? "why_not" : "why_not_open");
  if (!fault.is_null()) report.fault = fault.get<std::string>();
  for (const auto& port : status.at("ports").get<std::vector<Port>>()) {
    if (port.on_fabric() && port.active()) report.gigabits += port.gigabits().value_or(0);
  }
  return report;
}

}  // namespace

LinkReports LinkAsker::ask(const Names& nodes, const SlurmView& addresses) {
  const WallTime asked = now().wall;
  const auto earlier = std::exchange(silent_since_, {});
  LinkReports links;
  if (nodes.empty()) return links;
  for (const auto& [node, answer] :
       ask_daemons(config().settings, nodes, addresses, {{"op", "status"}}, 3s)) {
    try {
      if (!answer.error.empty()) throw std::runtime_error(answer.error);
      links[node] = report_from(answer.reply);
    } catch (const std::exception& error) {
      silent_since_[node] = earlier.contains(node) ? earlier.at(node) : asked;
      links[node] = {.silent_for = asked - silent_since_[node], .fault = error.what()};
    }
  }
  return links;
}

}  // namespace sharedio
