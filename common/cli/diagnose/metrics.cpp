// sharedio metrics
#include "common/health/metrics.h"

#include <fmt/core.h>

#include "common/cli/gather.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/fabric/history_json.h"
#include "common/fabric/sysfs.h"
#include "common/ipc/json.h"
#include "common/os/log.h"

namespace sharedio {
namespace {

struct MetricsOptions {
  std::string sysfs = default_sysfs;
  bool json = false;
};

int show_metrics(const MetricsOptions& options) {
  require_sysfs(options.sysfs);
  History history;
  try {
    if (options.sysfs == default_sysfs) history = ask_own_daemon();
  } catch (const std::exception& error) {
    log("{}; showing only what sysfs tells", error.what());
  }
  observe(history, config_or_none(), options.sysfs, false);
  options.json ? print_json(history) : fmt::print("{}", format_metrics(history));
  return exit_ok;
}

const Registration metrics_command(
    "metrics", "Print this node's health for Prometheus", [](Command command) {
      auto& options = command.options<MetricsOptions>();
      command.add("--sysfs", options.sysfs, "The directory that stands for /sys/class/infiniband");
      command.add("--json", options.json, "Print JSON");
      command.action([&options] { return show_metrics(options); });
    });

}  // namespace
}  // namespace sharedio
