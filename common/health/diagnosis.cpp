#include "common/health/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/core/hostlist.h"

namespace sharedio {

Findings in_order(Findings findings) {
  std::ranges::stable_sort(findings, std::less(), &Finding::severity);
  Findings merged;
  std::map<std::string, std::size_t> places;
  for (auto& finding : findings) {
    const auto [place, added] =
        places.emplace(finding.code + finding.seen + finding.cause, merged.size());
    // Each link's drops have counts of their own.
    if (added || finding.code == "drops") {
      merged.push_back(std::move(finding));
    } else {
      Names& nodes = merged[place->second].nodes;
      nodes.insert(nodes.end(), finding.nodes.begin(), finding.nodes.end());
    }
  }
  for (auto& finding : merged) {
    std::ranges::sort(finding.nodes, node_name_less);
    auto& nodes = finding.nodes;
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  }
  return merged;
}

std::string link_identity(const Config& config, const std::string& node, const Port& port) {
  const Tray tray = config.tray_of(node);
  // A card can show each of its ports as a device, so the GUID of the card is not enough.
  return fmt::format("{} {} {}", tray.shares_adapter() ? lower(tray.host) : node,
                     port.sys_image_guid, port.name());
}

}  // namespace sharedio
