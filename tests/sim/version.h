// What a process has read of a node, to tell whether another's change has overtaken its write.
#pragma once

#include <array>

namespace sharedio::sim {

inline constexpr int host = 0;
inline constexpr int max_nodes = 4;

struct Version {
  int by_others = 0;   // The changes by Slurm, and by admins and their commands.
  int by_daemons = 0;  // Those by daemons and gates, which excuse no other daemon or gate.
};
using Versions = std::array<Version, max_nodes>;

}  // namespace sharedio::sim
