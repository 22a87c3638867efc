// Time as decisions see it: always a parameter.
#pragma once

#include <chrono>

namespace sharedio {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
// Time since this node booted. It never steps, and means the same after a restart of the daemon.
using Uptime = std::chrono::milliseconds;
// The clock that Slurm's timestamps use. The epoch stands for "never".
using WallTime = std::chrono::sys_seconds;

inline constexpr Uptime never = Uptime::max();

struct Now {
  Uptime uptime{};
  WallTime wall{};

  WallTime booted() const { return wall - std::chrono::ceil<std::chrono::seconds>(uptime); }
};

// Of a lease, which the epoch stands for having none of.
inline bool has_lapsed(WallTime until, WallTime now) { return until != WallTime{} && until <= now; }

}  // namespace sharedio
