// sharedio ports
#include <fmt/core.h>

#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/fabric/sysfs.h"
#include "common/ipc/facts_json.h"

namespace sharedio {
namespace {

struct PortsOptions {
  std::string sysfs = default_sysfs;
  bool json = false;
};

void print_ports(const std::vector<Port>& ports) {
  if (ports.empty()) return fmt::print("No ports.\n");
  std::vector<Names> rows{
      {"DEVICE", "PORT", "LAYER", "STATE", "PHYSICAL", "RATE", "LID", "FIRMWARE"}};
  for (const auto& port : ports) {
    // A port that is down keeps its last LID.
    const bool has_lid = port.lid && port.active() && port.infiniband();
    rows.push_back({port.device, std::to_string(port.number), port.link_layer, port.state,
                    port.physical_state, port.rate, has_lid ? std::to_string(*port.lid) : "",
                    port.firmware});
  }
  print_table(rows);
  for (const auto& port : ports) {
    if (!port.no_cable.empty())
      fmt::print("{} does not count: it is {}.\n", printable(port.name()), port.no_cable);
    if (port.state != "INIT" || !port.on_fabric()) continue;
    fmt::print("{} is INIT: the cable works, but no subnet manager has configured the port.\n",
               printable(port.name()));
  }
}

int show_ports(const PortsOptions& options) {
  require_sysfs(options.sysfs);
  auto ports = read_ports(options.sysfs);
  if (options.json) {
    for (auto& port : ports) read_counters(options.sysfs, port);
    print_json({{"ports", ports}});
  } else {
    print_ports(ports);
  }
  return exit_ok;
}

const Registration ports_command("ports", "Show every port of this node", [](Command command) {
  auto& options = command.options<PortsOptions>();
  command.add("--sysfs", options.sysfs, "The directory that stands for /sys/class/infiniband");
  command.add("--json", options.json, "Print JSON, with the counters");
  command.action([&options] { return show_ports(options); });
});

}  // namespace
}  // namespace sharedio
