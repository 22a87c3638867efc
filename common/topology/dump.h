// Reads the saved output of ibnetdiscover, plain or -p.
//
// A dump has no end mark, but it lists each link once from either end. That is how a cut shows.
#pragma once

#include <string>
#include <string_view>

#include "common/topology/fabric.h"

namespace sharedio::topology {

inline constexpr std::size_t max_dump_size = std::size_t{256} << 20;

// Throws InputError, with the file, the line and the cause, if the dump is empty, damaged or cut
// off. Each line of -p stands alone, so an excerpt of it is read, and reported in `gaps`.
Fabric read_dump(std::string_view text, const std::string& file);

}  // namespace sharedio::topology
