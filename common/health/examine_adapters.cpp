#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/core/hostlist.h"
#include "common/health/detect.h"
#include "common/health/diagnosis.h"

namespace sharedio {
namespace {

using enum Severity;

using NodesByValue = std::map<std::string, Names>;

// The nodes that differ from the commonest value, and "A on n[1-3], B on n4".
std::pair<Names, std::string> odd_ones(const NodesByValue& groups) {
  const auto size = [](const auto& group) { return group.second.size(); };
  const auto& commonest = *std::ranges::max_element(groups.rbegin(), groups.rend(), {}, size);
  Names odd;
  Names parts;
  for (const auto& [value, nodes] : groups) {
    if (value != commonest.first) odd.insert(odd.end(), nodes.begin(), nodes.end());
    parts.push_back(value + " on " + printable(compress_hostlist(nodes), 200));
  }
  return {odd, join(parts, ", ")};
}

void compare_like_adapters(const Examination& examination, Findings& findings) {
  std::map<std::string, NodesByValue> firmware;
  std::map<std::string, NodesByValue> rates;
  for (const auto& history : examination.nodes) {
    for (const auto& own : history.ports) {
      const Port& port = own.port;
      if (port.board_id.empty()) continue;
      if (!port.firmware.empty()) firmware[port.board_id][port.firmware].push_back(history.node);
      if (port.active() && port.gigabits()) {
        rates[port.name() + " of " + port.board_id][port.rate].push_back(history.node);
      }
    }
  }
  for (const auto& [board, groups] : firmware) {
    if (groups.size() < 2) continue;
    auto [odd, text] = odd_ones(groups);
    findings.push_back({"firmware-differs", warning, odd,
                        fmt::format("adapters of the kind {} run {}", board, text),
                        "an update missed some nodes, or an adapter was replaced",
                        "bring them to one release, each under sharedio guard"});
  }
  // With LinkRate set, each port is held against that instead.
  for (const auto& [port, groups] : rates) {
    if (groups.size() < 2 || examination.config.settings.health.link_rate > 0) continue;
    auto [odd, text] = odd_ones(groups);
    findings.push_back({"rate-differs", warning, odd, fmt::format("{} runs at {}", port, text),
                        "some links trained lower than others, or have another kind of cable",
                        "reseat the slow ones; if they are meant so, set LinkRate to the lowest"});
  }
}

constexpr const char* pairing_advice = "compare the configuration with sharedio trays --detect";

bool is_listed(const Config& config, const Tray& tray) {
  const Tray configured = config.tray_of(tray.host);
  return configured.shares_adapter() && std::ranges::all_of(tray.nodes(), [&](auto& node) {
           return lower(config.tray_of(node).host) == lower(configured.host);
         });
}

void compare_guids(const Examination& examination, Findings& findings) {
  const Config& config = examination.config;
  NodePorts ports;
  for (const auto& history : examination.nodes) {
    for (const auto& own : history.ports) {
      if (has_system_guid(own.port)) ports[history.node].push_back(own.port);
    }
  }
  std::map<std::string, std::size_t> adapter_of;
  const auto detected = detect_trays(ports);
  std::ranges::move(unlisted_trays(config, detected), std::back_inserter(findings));
  for (std::size_t i = 0; i < detected.size(); ++i) {
    const auto& [tray, guid, host_known] = detected[i];
    const Names nodes = tray.nodes();
    for (const auto& node : nodes) adapter_of[node] = i;
    const Tray configured = config.tray_of(tray.host);
    if (is_listed(config, tray) && host_known && configured.host != tray.host) {
      findings.push_back({"pairing", fault, nodes,
                          fmt::format("the GUIDs make {} the host, and the configuration {}",
                                      tray.host, configured.host),
                          "host and client are swapped, so the wrong reboot is guarded",
                          pairing_advice});
    }
  }
  for (const auto& [node, own] : ports) {
    const Tray tray = config.tray_of(node);
    if (!tray.borrows_adapter(node) || !ports.contains(tray.host)) continue;
    if (adapter_of.contains(node) && adapter_of.contains(tray.host) &&
        adapter_of[node] == adapter_of[tray.host]) {
      continue;
    }
    findings.push_back({"pairing",
                        warning,
                        {node, tray.host},
                        fmt::format("{} and {} are configured to share an adapter, but report "
                                    "different ones",
                                    node, tray.host),
                        "they are not in one tray, or have a split cable (Adapter=split)",
                        pairing_advice});
  }
}

}  // namespace

Findings unlisted_trays(const Config& config, const std::vector<DetectedTray>& detected) {
  Findings findings;
  for (const auto& [tray, guid, host_known] : detected) {
    if (is_listed(config, tray)) continue;
    findings.push_back({"pairing", fault, tray.nodes(),
                        "they report one adapter, " + guid + ", but are not configured to share it",
                        "a reboot of the host would kill the jobs on the others", pairing_advice});
  }
  return findings;
}

Findings examine_adapters(const Examination& examination) {
  Findings findings;
  compare_like_adapters(examination, findings);
  compare_guids(examination, findings);
  return findings;
}

}  // namespace sharedio
