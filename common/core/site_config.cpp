#include "common/core/site_config.h"

#include <algorithm>
#include <unordered_set>

namespace sharedio {

Tray Config::tray_of(std::string_view node) const {
  const auto found = tray_index.find(lower(node));
  if (found == tray_index.end()) return {.host = std::string(node)};
  Tray tray = trays[found->second];
  // The caller's spelling is Slurm's.
  if (lower(tray.host) == found->first) tray.host = node;
  for (auto& client : tray.clients) {
    if (lower(client) == found->first) client = node;
  }
  return tray;
}

std::vector<Tray> Config::trays_of(const Names& nodes) const {
  std::vector<Tray> result;
  std::unordered_set<std::string> hosts;
  for (const auto& node : nodes) {
    Tray tray = tray_of(node);
    if (hosts.insert(lower(tray.host)).second) result.push_back(std::move(tray));
  }
  return result;
}

NodeConfig Config::for_node(std::string_view node) const {
  NodeConfig result{.node = std::string(node),
                    .tray = tray_of(node),
                    .settings = settings,
                    .configured_nodes = std::max(tray_index.size(), port_list_index.size())};
  if (const auto found = port_list_index.find(lower(node)); found != port_list_index.end()) {
    result.ports = port_lists[found->second];
  }
  return result;
}

}  // namespace sharedio
