// What this machine is called, which boot it is in, its CPU and its clocks, and who runs us.
#pragma once

#include <filesystem>
#include <string>

#include "common/core/text.h"
#include "common/core/time.h"

namespace sharedio {

std::string short_hostname();
// That first, then the whole host name, and its aliases in /etc/hosts or DNS.
Names host_names();
std::string boot_id();
// The start of /proc/cpuinfo, or nothing if it cannot be read.
std::string read_cpuinfo();
// Under sudo, the user who called that.
std::string user_name();
// The number, if it has no name.
std::string user_name(std::uint32_t uid);
int process_id();
bool is_root();
// Raises this process's limit on open files as far as it may.
void allow_all_descriptors();
Now now();
void sleep_for(Duration duration);
// 2026-12-25T18:40:00, as Slurm writes times.
std::string local_time(WallTime time);

// A path under the prefix that the running program was installed to.
std::filesystem::path installed_path(const std::filesystem::path& relative);

}  // namespace sharedio
