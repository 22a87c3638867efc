// A port as the kernel describes it. What could not be read is empty, never zero.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace sharedio {

struct Port {
  std::string device;
  int number = 0;
  std::string link_layer;      // InfiniBand, Ethernet
  std::string state;           // ACTIVE, ARMED, INIT, DOWN
  std::string physical_state;  // LinkUp, Polling, Disabled
  std::string rate;            // 400 Gb/sec (4X NDR)
  std::optional<std::uint32_t> lid;
  std::optional<std::uint32_t> sm_lid;
  std::string node_guid;
  std::string sys_image_guid;
  std::string firmware;
  std::string board_id;
  std::string description;
  std::string no_cable;  // What it is, if it has no cable of its own to the fabric.
  std::map<std::string, std::uint64_t> counters;

  std::string name() const { return device + "/" + std::to_string(number); }
  bool active() const { return state == "ACTIVE"; }
  bool infiniband() const { return link_layer == "InfiniBand"; }
  // Whether it counts, unless the configuration names the ports.
  bool on_fabric() const { return infiniband() && no_cable.empty(); }
  std::optional<double> gigabits() const {
    const double value = std::strtod(rate.c_str(), nullptr);
    return value > 0 ? std::optional(value) : std::nullopt;
  }
  bool operator==(const Port&) const = default;
};

}  // namespace sharedio
