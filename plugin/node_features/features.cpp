#include "plugin/node_features/features.h"

#include <algorithm>

#include "common/config/config.h"
#include "common/config/own_name.h"
#include "common/fabric/sysfs.h"
#include "common/features/equipment.h"
#include "common/features/features.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/hardware.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

constexpr Duration answer_deadline = 500ms;

Json status() { return ask_daemon({{"op", "status"}}, answer_deadline); }

}  // namespace

std::string own_features() {
  try {
    return join(status().at("features").get<Names>(), ",");
  } catch (const std::exception&) {
    // slurmd asks only once, and the daemon may be starting.
    const Config config = load_config(default_config_path);
    const Role role = config.for_node(own_name(config)).role();
    const Names equipment =
        equipment_features(read_pci_devices(), read_meminfo(), count_processors());
    return join(node_features(read_cpuinfo(), read_ports(default_sysfs), role, equipment), ",");
  }
}

std::string merge_features(std::string_view reported, std::string_view known,
                           std::string_view available) {
  const auto allowed = split(available, ',');
  const auto fresh = split(reported, ',');
  const auto is_replaced = [&](std::string_view name) {
    const auto kind = name.substr(0, name.find('_') + 1);
    return is_volatile_feature(name) && std::ranges::any_of(fresh, [&](std::string_view other) {
             return is_volatile_feature(other) && other.starts_with(kind);
           });
  };
  Names merged;
  const auto add = [&](std::string_view name) {
    if (!name.empty() && !contains(merged, name)) merged.emplace_back(name);
  };
  for (const auto name : split(known, ',')) {
    if (!is_replaced(name) && std::ranges::count(allowed, name) > 0) add(name);
  }
  std::ranges::for_each(fresh, add);
  return join(merged, ",");
}

std::string reboot_outlook() {
  const Json reply = status();
  if (reply.at("role") != "host") return "no other node depends on this one";
  Names busy;
  for (const auto& partner : reply.at("partners")) {
    if (partner.at("busy") == true) busy.push_back(partner.at("node"));
  }
  return busy.empty() ? "the gate will drain the clients first"
                      : "the gate will wait for the jobs on " + join(busy, ",");
}

}  // namespace sharedio
