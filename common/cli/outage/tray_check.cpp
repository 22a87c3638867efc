#include "common/cli/outage/tray_check.h"

#include "common/cli/changing.h"
#include "common/cli/reboot/link_reports.h"
#include "common/cli/reboot/site_work.h"
#include "common/cli/registry.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// A link that was down before a repair has to be up after it.
constexpr double any_rate = 0.001;

class LinkWait {
 public:
  LinkWait(const Rates& before, Duration patience) : before_(before), patience_(patience) {}

  // One for each tray, and empty if it has passed.
  Names run(const std::vector<Tray>& trays) {
    Names faults(trays.size());
    for (bool waits = true; waits; pause_for(waits ? 1s : 0s)) {
      despite_absence([&] { view_ = read_slurm({.nodes = nodes_of(trays)}); });
      const NodeIndex nodes = index_nodes(view_);
      const LinkReports links = asker_.ask(nodes_of(trays), view_);
      waits = false;
      for (std::size_t i = 0; i < trays.size(); ++i) {
        faults[i].clear();
        for (const auto& name : trays[i].nodes()) {
          const auto fault =
              nodes.contains(name) ? fault_of(*nodes.at(name), links.at(name)) : std::nullopt;
          if (fault && faults[i].empty()) faults[i] = fault->text;
          waits = waits || (fault && !fault->final && !interrupted());
        }
      }
    }
    return faults;
  }

 private:
  std::optional<CheckFault> fault_of(const Node& node, const LinkReport& report) {
    const auto seconds = [](Duration time) {
      return std::chrono::floor<std::chrono::seconds>(time);
    };
    const Uptime time = now().uptime;
    if (node.invalid) return CheckFault{node.name + " is INVAL"};
    const bool is_up = !report.silent_for && report.fault.empty();
    const Uptime since = is_up ? up_since_.try_emplace(node.name, time).first->second : start_;
    const double before = before_.contains(node.name) ? before_.at(node.name)
                          : is_up                     ? 0
                                                      : any_rate;
    return link_fault(node.name, before, report, seconds(time - since), seconds(patience_));
  }

  const Rates& before_;
  Duration patience_;
  Uptime start_ = now().uptime;
  std::map<std::string, Uptime> up_since_;
  SlurmView view_;
  LinkAsker asker_;
};

}  // namespace

Rates present_rates(const Names& nodes) {
  Rates rates;
  for (const auto& [node, report] : LinkAsker().ask(nodes, read_slurm({.nodes = nodes}))) {
    if (report.gigabits > 0) rates[node] = report.gigabits;
  }
  return rates;
}

std::map<std::string, std::string> check_whole_trays(const Names& nodes, const Rates& before,
                                                     Duration patience) {
  const auto trays = config().trays_of(nodes);
  const Names faults = LinkWait(before, patience).run(trays);
  std::vector<WorkResult> results(trays.size());
  in_parallel(trays.size(), [&](std::size_t i) {
    results[i].result.error = faults[i];
    if (faults[i].empty() && !config().settings.check_command.empty())
      results[i] = run_site_check(trays[i].nodes(), "");
  });
  std::map<std::string, std::string> failures;
  for (std::size_t i = 0; i < trays.size(); ++i) {
    const WorkResult& work = results[i];
    const std::string list = compress_hostlist(trays[i].nodes());
    if (work.result.error.empty()) {
      say(list + " has passed its check.");
      continue;
    }
    failures[trays[i].host] = work.result.error;
    log("{} has failed its check: {}", list, work.result.error);
    for (const auto& line : work.last_lines.size() > 1 ? work.last_lines : Names())
      log("    {}", line);
  }
  return failures;
}

}  // namespace sharedio
