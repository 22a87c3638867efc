// This machine's devices and memory.
#pragma once

#include <unistd.h>

#include <filesystem>

#include "common/core/text.h"
#include "common/os/file.h"

namespace sharedio {

inline constexpr const char* default_pci = "/sys/bus/pci/devices";

// "0x030200 0x10de" for each: its class and its vendor.
inline Names read_pci_devices(const std::string& directory = default_pci) {
  Names devices;
  std::error_code none;
  for (const auto& entry : std::filesystem::directory_iterator(directory, none)) {
    devices.push_back(read_attribute(entry.path() / "class").value_or("") + " " +
                      read_attribute(entry.path() / "vendor").value_or(""));
  }
  return devices;
}

inline std::string read_meminfo() { return read_attribute("/proc/meminfo").value_or(""); }

inline unsigned count_processors() {
  return static_cast<unsigned>(::sysconf(_SC_NPROCESSORS_CONF));
}

}  // namespace sharedio
