// Reads the topology that a site has now: topology.conf, tree or block, or topology.yaml.
#pragma once

#include <string>
#include <string_view>

#include "common/topology/tree.h"

namespace sharedio::topology {

inline constexpr std::size_t max_site_file_size = std::size_t{16} << 20;

// The switches in the file's order, and blocks as leaves. Of topology.yaml, the cluster's default
// topology. Throws InputError with the file, the line and the cause.
Tree read_site_file(std::string_view text, const std::string& file);

}  // namespace sharedio::topology
