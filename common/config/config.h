// Reading sharedio.conf.
#pragma once

#include <string>
#include <string_view>

#include "common/core/site_config.h"

namespace sharedio {

inline constexpr const char* default_config_path = "/etc/slurm/sharedio.conf";
inline constexpr std::size_t max_config_size = std::size_t{8} << 20;

// Both throw InputError with the file, the line and the cause.
Config parse_config(std::string_view text, const std::string& file);
// That file, and then each *.conf in the directory of the same name with ".d" after it.
Config load_config(const std::string& path);

}  // namespace sharedio
