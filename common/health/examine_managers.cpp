#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/core/hold.h"
#include "common/health/diagnosis.h"

namespace sharedio {
namespace {

using enum Severity;

constexpr std::size_t enough_managers = 2;
constexpr const char* placement =
    "run two subnet managers only, on switches or machines that run no jobs";

// The compute node that the master runs on, or empty. Adapters are described as "HOST DEVICE".
std::string node_of(const Manager& master, const Examination& examination) {
  const auto is_compute = [&](const std::string& name) {
    return examination.view.find(name) != nullptr ||
           !examination.config.tray_of(name).clients.empty();
  };
  for (const auto& history : examination.nodes) {
    for (const auto& own : history.ports) {
      const Manager* seen = own.survey.master();
      const bool same_subnet = seen != nullptr && seen->guid == master.guid;
      if (same_subnet && own.port.active() && own.port.lid == master.lid &&
          is_compute(history.node)) {
        return history.node;
      }
    }
  }
  std::string name = master.description.substr(0, master.description.find_first_of(" ."));
  return is_compute(name) ? name : std::string();
}

bool is_about_to_reboot(const std::string& name, const Examination& examination) {
  const Node* node = examination.view.find(name);
  const auto record = node != nullptr ? record_of(*node) : std::nullopt;
  const auto history = std::ranges::find(examination.nodes, name, &History::node);
  return (node != nullptr && (node->reboot_requested || node->reboot_issued)) ||
         (record && (record->cause == Cause::request || record->cause == Cause::host_reset ||
                     record->cause == Cause::roll)) ||
         (history != examination.nodes.end() && history->reset_planned);
}

void examine_subnet(const ManagerSurvey& survey, const Examination& examination,
                    Findings& findings) {
  if (survey.managers.size() > enough_managers) {
    Names names;
    for (const auto& manager : survey.managers) names.push_back(describe(manager));
    findings.push_back(
        {"too-many-managers",
         warning,
         {},
         fmt::format("{} subnet managers run: {}", names.size(), printable(join(names, ", "), 600)),
         "opensm is enabled in the nodes' image, and any of them can take over",
         placement});
  }
  const std::string node = survey.master() ? node_of(*survey.master(), examination) : "";
  if (node.empty()) return;
  const Tray tray = examination.config.tray_of(node);
  const std::string seen = "the master subnet manager is " + describe(*survey.master());
  if (is_about_to_reboot(node, examination) ||
      (tray.shares_adapter() && is_about_to_reboot(tray.host, examination))) {
    findings.push_back({"master-about-to-reboot",
                        fault,
                        {node},
                        seen + ", whose tray is to reboot",
                        survey.managers.size() > 1 ? "the reboot will force a failover"
                                                   : "the reboot will leave no subnet manager",
                        "first start a subnet manager of higher priority outside this tray"});
  } else {
    findings.push_back({"master-on-compute-node",
                        warning,
                        {node},
                        seen + ", on a compute node",
                        "a job can starve it, and each reboot of the node forces a failover",
                        placement});
  }
}

// Every node sees each failover, so the node that saw most has the count.
void examine_failovers(const Examination& examination, Findings& findings) {
  Names nodes;
  std::ptrdiff_t most = 0;
  std::string last;
  for (const auto& history : examination.nodes) {
    for (const auto& own : history.ports) {
      std::ptrdiff_t count = 0;
      for (const auto& event : history.events) {
        if (event.kind != EventKind::failover || event.port != own.port.name() ||
            event.time < examination.since) {
          continue;
        }
        if (++count > most) last = event.text;
      }
      most = std::max(most, count);
      if (count > 0) nodes.push_back(history.node);
    }
  }
  if (most == 0) return;
  findings.push_back(
      {"failover", warning, nodes,
       fmt::format("{} of the subnet manager; at the last, {}",
                   most == 1 ? "1 failover" : fmt::format("{} failovers", most), last),
       "the master stopped, lost its link, or yielded to one of higher priority",
       "read opensm's log on the old master; sharedio events has the times"});
}

}  // namespace

Findings examine_managers(const Examination& examination) {
  Findings findings;
  std::set<std::string> masters;
  for (const auto& history : examination.nodes) {
    for (const auto& own : history.ports) {
      if (!own.port.active()) continue;
      if (own.survey.answers == false) {
        findings.push_back({"manager-silent",
                            fault,
                            {history.node},
                            fmt::format("the subnet manager at LID {} does not answer",
                                        own.port.sm_lid.value_or(0)),
                            "it has died with no standby; ports stay ACTIVE, but none can come up",
                            "start a subnet manager before any node reboots"});
      }
      const Manager* master = own.survey.master();
      if (master != nullptr && masters.insert(master->guid).second) {
        examine_subnet(own.survey, examination, findings);
      }
    }
  }
  examine_failovers(examination, findings);
  return findings;
}

}  // namespace sharedio
