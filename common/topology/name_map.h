// The node name map of infiniband-diags: lines of `0x<GUID> "name"`.
#pragma once

#include <string>
#include <string_view>

#include "common/topology/fabric.h"

namespace sharedio::topology {

inline constexpr std::size_t max_name_map_size = std::size_t{32} << 20;

// Replaces the description of each switch and adapter that the map names. Throws InputError with
// the file, the line and the cause.
void apply_name_map(Fabric& fabric, std::string_view text, const std::string& file);

}  // namespace sharedio::topology
