// sharedio ports
#include <fmt/core.h>

#include "common/cli/gather.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/fabric/sysfs.h"
#include "common/ipc/facts_json.h"

namespace sharedio {
namespace {

struct PortsOptions {
  Names nodes;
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

// Ports that differ in nothing but their node and their addresses.
struct LikePorts {
  Port port;
  Names nodes;
};

std::vector<LikePorts> fold_ports(const std::vector<History>& nodes) {
  std::map<Names, LikePorts> folded;
  for (const auto& history : nodes) {
    for (const auto& own : history.ports) {
      Port port = own.port;
      std::erase_if(port.counters, [](const auto& counter) {
        return counter.second == 0 || counter.first.ends_with("_data");
      });
      if (!port.active()) port.rate.clear();
      const Names key{port.name(),   port.state,    port.rate,
                      port.board_id, port.firmware, describe_rises(port.counters)};
      folded.try_emplace(key, LikePorts{port}).first->second.nodes.push_back(history.node);
    }
  }
  std::vector<LikePorts> groups;
  groups.reserve(folded.size());
  for (auto& entry : folded) groups.push_back(std::move(entry.second));
  std::ranges::stable_sort(groups, std::greater(),
                           [](const LikePorts& group) { return group.nodes.size(); });
  return groups;
}

int show_fleet(const PortsOptions& options) {
  if (options.sysfs != default_sysfs)
    throw InputError("--sysfs is for this node, and takes no nodes");
  const Gathered gathered = ask_selected(config_or_none(), options.nodes);
  Json listed = Json::array();
  std::vector<Names> rows{{"NODES", "PORT", "STATE", "RATE", "BOARD", "FIRMWARE", "ERRORS"}};
  for (const auto& [port, nodes] : fold_ports(gathered.nodes)) {
    Json& group = listed.emplace_back(Json{{"nodes", nodes}, {"errors", port.counters}});
    const Json whole = port;
    for (const char* key : {"device", "port", "state", "rate", "rate_gbps", "board_id", "firmware"})
      group[key] = whole.at(key);
    Names errors;
    for (const auto& [name, count] : port.counters)
      errors.push_back(fmt::format("{} {}", name, count));
    rows.push_back({compress_hostlist(nodes), port.name(), port.state.empty() ? "gone" : port.state,
                    port.rate, port.board_id, port.firmware, join(errors, ", ")});
  }
  if (options.json) {
    print_json({{"groups", std::move(listed)}, {"silent", gathered.silent}});
  } else {
    rows.size() > 1 ? print_table(rows) : fmt::print("No ports.\n");
  }
  return report_silent(gathered) ? exit_ok : exit_fault;
}

int show_ports(const PortsOptions& options) {
  if (!options.nodes.empty()) return show_fleet(options);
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

const Registration ports_command(
    "ports", "Show every port of this node, or compare those of many", [](Command command) {
      auto& options = command.options<PortsOptions>();
      command.add("nodes", options.nodes, "Host lists, partitions or ALL (default: this node)");
      command.add("--sysfs", options.sysfs, "The directory that stands for /sys/class/infiniband");
      command.add("--json", options.json, "Print JSON, with the counters");
      command.action([&options] { return show_ports(options); });
    });

}  // namespace
}  // namespace sharedio
