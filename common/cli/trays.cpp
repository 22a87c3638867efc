// sharedio trays
#include <fmt/core.h>

#include "common/cli/gather.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/health/detect.h"
#include "common/ipc/facts_json.h"

namespace sharedio {
namespace {

struct TraysOptions {
  Names nodes;
  bool detect = false;
  bool json = false;
};

int detect(const TraysOptions& options) {
  const Gathered gathered =
      ask_selected(config_or_none(), options.nodes.empty() ? Names{"ALL"} : options.nodes);
  NodePorts ports;
  for (const auto& history : gathered.nodes) {
    for (const auto& own : history.ports) ports[history.node].push_back(own.port);
  }
  const auto detected = detect_trays(ports);
  if (options.json) {
    Json trays = Json::array();
    for (const auto& [tray, guid, host_known] : detected) {
      trays.push_back({{"host", tray.host},
                       {"clients", tray.clients},
                       {"sys_image_guid", guid},
                       {"host_known", host_known}});
    }
    print_json({{"trays", std::move(trays)}, {"silent", gathered.silent}});
  } else {
    fmt::print("{}", detected.empty() ? "# No two nodes report the same adapter.\n"
                                      : format_trays(detected));
  }
  return report_silent(gathered) ? exit_ok : exit_fault;
}

int show_trays(const TraysOptions& options) {
  if (options.detect) return detect(options);
  if (!options.nodes.empty()) throw InputError("nodes are named only with --detect");
  if (options.json) {
    Json trays = Json::array();
    for (const auto& tray : config().trays) {
      Json& entry = trays.emplace_back(Json{{"host", tray.host}, {"clients", tray.clients}});
      if (tray.adapter != Adapter::shared) entry["adapter"] = tray.adapter;
      if (tray.policy != ClientPolicy::drain) entry["client_policy"] = tray.policy;
    }
    print_json({{"trays", std::move(trays)}});
    return exit_ok;
  }
  std::vector<Names> rows{{"HOST", "CLIENTS", "ADAPTER", "POLICY"}};
  for (const auto& tray : config().trays) {
    rows.push_back({tray.host, compress_hostlist(tray.clients),
                    Json(tray.adapter).get<std::string>(), Json(tray.policy).get<std::string>()});
  }
  print_table(rows);
  return exit_ok;
}

const Registration trays_command("trays", "Show the trays as configured", [](Command command) {
  auto& options = command.options<TraysOptions>();
  command.add("nodes", options.nodes, "With --detect: host lists or partitions (default: ALL)");
  command.add("--detect", options.detect, "Suggest the configuration from the nodes' GUIDs");
  command.add("--json", options.json, "Print JSON");
  command.action([&options] { return show_trays(options); });
});

}  // namespace
}  // namespace sharedio
