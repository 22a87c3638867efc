#include "common/config/own_name.h"

#include "common/os/file.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {
constexpr const char* name_path = "/run/sharedio/node";
}  // namespace

std::string noted_name() { return read_attribute(name_path).value_or(""); }

void note_name(const std::string& name) { replace_file(name_path, name + "\n"); }

std::string own_name(const Config& config) {
  if (!config.settings.node_name.empty()) return config.settings.node_name;
  if (std::string noted = noted_name(); !noted.empty()) return noted;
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
