// A baseline: every cable, one to a line, and a last line that shows that none was lost.
//
//   sharedio-cabling 1
//   adapter 0x2c90300a1b2c1 1 n001+mlx5_0 0x2c90300000010 5 leaf1 4xHDR n[001-002]
//   switch 0x2c90300000010 33 leaf1 0x2c90300000020 1 spine1 4xHDR -
//   end 2
#pragma once

#include "common/sweep/plant.h"

namespace sharedio::sweep {

inline constexpr std::size_t max_cabling_size = std::size_t{128} << 20;

// Of each link, only the ends, the rate and the nodes are kept.
using Cabling = std::vector<Link>;

std::string format_cabling(const Cabling& cabling);
// Throws InputError with the file, the line and the cause.
Cabling read_cabling(std::string_view text, const std::string& file);

}  // namespace sharedio::sweep
