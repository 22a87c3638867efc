#include "common/config/own_name.h"

#include "common/os/machine.h"

namespace sharedio {

std::string own_name(const Config& config) {
  if (!config.settings.node_name.empty()) return config.settings.node_name;
  const auto is_listed = [&](const std::string& name) {
    return config.tray_index.contains(lower(name)) || config.port_list_index.contains(lower(name));
  };
  // This comes first, since the other names may take a question to DNS.
  std::string hostname = short_hostname();
  if (is_listed(hostname) || (config.trays.empty() && config.port_lists.empty())) return hostname;
  for (auto& name : host_names()) {
    if (is_listed(name)) return name;
  }
  return hostname;
}

}  // namespace sharedio
