#include "common/features/features.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/features/cpu.h"

namespace sharedio {
namespace {

constexpr std::string_view host_feature = "sharedio_host";
constexpr std::string_view client_feature = "sharedio_client";
constexpr double max_gigabits = 1e6;

// The fastest InfiniBand link in Gb/s, or 0.
unsigned link_speed(const std::vector<Port>& ports) {
  double fastest = 0;
  for (const auto& port : ports) {
    // The rate is real once the link has trained, which is before a subnet manager activates it.
    // A port that is down shows a default.
    const bool trained = port.active() || port.state == "ARMED" || port.state == "INIT";
    const double gigabits = port.gigabits().value_or(0);
    if (port.on_fabric() && trained && gigabits < max_gigabits) {
      fastest = std::max(fastest, gigabits);
    }
  }
  return static_cast<unsigned>(fastest);
}

}  // namespace

Names node_features(std::string_view cpuinfo, const std::vector<Port>& ports, Role role,
                    const Names& equipment) {
  const Cpu cpu = identify_cpu(cpuinfo);
  Names features;
  const auto add = [&](std::string_view name) {
    if (!name.empty() && !contains(features, name)) features.emplace_back(name);
  };
  add(cpu.vendor);
  add(cpu.model);
  add(cpu.generation);
  add(cpu.widest_vectors);
  for (const auto& set : cpu.instruction_sets) add("has_" + set);
  std::ranges::for_each(equipment, add);
  if (const unsigned speed = link_speed(ports)) add(fmt::format("ib_{}g", speed));
  if (role != Role::none) add(role == Role::host ? host_feature : client_feature);
  return features;
}

bool is_volatile_feature(std::string_view name) {
  if (name == host_feature || name == client_feature) return true;
  return name.starts_with("ib_") && name.ends_with('g') &&
         parse_number<unsigned>(name.substr(3, name.size() - 4));
}

}  // namespace sharedio
