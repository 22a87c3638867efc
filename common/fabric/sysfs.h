// Ports as /sys/class/infiniband shows them. Any file there may be missing or unreadable.
#pragma once

#include <string>
#include <vector>

#include "common/core/port.h"
#include "common/core/text.h"
#include "common/os/file.h"

namespace sharedio {

inline constexpr const char* default_sysfs = "/sys/class/infiniband";

// The names in a directory, sorted. None if it does not exist.
Names list_directory(const std::string& path);

std::string port_directory(const std::string& sysfs, const Port& port);

// Every port, by device and number, without counters.
std::vector<Port> read_ports(const std::string& sysfs);

std::string read_port_state(const std::string& sysfs, const Port& port);

// Compares a port, as it was read, with those of its files that are cheap enough to poll.
class PortProbe {
 public:
  PortProbe(const std::string& sysfs, const Port& port);
  bool state_has_changed();
  bool manager_has_changed();

 private:
  std::string state_;
  std::optional<std::uint32_t> sm_lid_;
  Attribute state_file_;
  Attribute sm_lid_file_;
};

// The name of the device's kernel driver, or empty.
std::string read_driver(const std::string& sysfs, const std::string& device);

// The adapter's own sensor, which older kernels do not show.
std::optional<double> read_celsius(const std::string& sysfs, const std::string& device);

// Throws InputError if a directory that an admin named is none.
void require_sysfs(const std::string& sysfs);

// On mlx5 each of these reads is a firmware command. A counter that gives no number is left out.
void read_counters(const std::string& sysfs, Port& port);

}  // namespace sharedio
