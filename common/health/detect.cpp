#include "common/health/detect.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/core/hostlist.h"

namespace sharedio {
namespace {

// "Trays=..." if reading that line back gives exactly these pairs.
std::optional<std::string> as_one_line(const std::vector<DetectedTray>& trays, bool host_first) {
  Names nodes;
  for (const auto& [tray, guid, host_known] : trays) {
    if (tray.clients.size() != 1 || !host_known) return std::nullopt;
    nodes.push_back(host_first ? tray.host : tray.clients.front());
    nodes.push_back(host_first ? tray.clients.front() : tray.host);
  }
  const std::string list = compress_hostlist(nodes);
  if (nodes.empty() || expand_hostlist(list) != nodes) return std::nullopt;
  return fmt::format("Trays={}{}\n", list, host_first ? " Host=first" : "");
}

}  // namespace

bool has_system_guid(const Port& port) {
  return port.on_fabric() && port.sys_image_guid.find_first_not_of("0:") != std::string::npos;
}

std::vector<DetectedTray> detect_trays(const NodePorts& ports) {
  std::map<std::string, std::set<std::pair<std::string, std::string>>> adapters;
  for (const auto& [node, own] : ports) {
    for (const auto& port : own) {
      if (has_system_guid(port)) adapters[port.sys_image_guid].emplace(port.node_guid, node);
    }
  }
  std::vector<DetectedTray> trays;
  std::set<std::string> placed;
  for (const auto& [guid, sides] : adapters) {
    std::set<std::string> nodes;
    std::set<std::string> owners;
    for (const auto& [node_guid, node] : sides) {
      nodes.insert(node);
      if (node_guid == guid) owners.insert(node);
    }
    // A tray with two shared adapters is still one tray.
    if (nodes.size() < 2 ||
        std::ranges::any_of(nodes, [&](auto& n) { return placed.contains(n); })) {
      continue;
    }
    placed.insert(nodes.begin(), nodes.end());
    const bool host_known = owners.size() == 1;
    Tray tray{.host = host_known ? *owners.begin() : sides.begin()->second};
    nodes.erase(tray.host);
    tray.clients.assign(nodes.begin(), nodes.end());
    trays.push_back({std::move(tray), guid, host_known});
  }
  std::ranges::sort(
      trays, node_name_less, [](auto& one) -> auto& { return one.tray.host; });
  return trays;
}

std::string format_trays(const std::vector<DetectedTray>& trays) {
  for (const bool host_first : {false, true}) {
    if (auto line = as_one_line(trays, host_first)) return *line;
  }
  std::string text;
  for (const auto& [tray, guid, host_known] : trays) {
    text +=
        fmt::format("HostNode={} ClientNodes={}{}\n", tray.host, compress_hostlist(tray.clients),
                    host_known ? "" : "  # The GUIDs do not tell which is the host: check.");
  }
  return text;
}

}  // namespace sharedio
