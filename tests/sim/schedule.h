// One schedule: a seed picks the tray, the load, and what admins and faults do to it.
#pragma once

#include "tests/sim/referee.h"

namespace sharedio::sim {

struct Report {
  std::string violation;  // Empty if the guarantees held.
  std::string trace;
  Tally tally;
};

Report run_schedule(std::uint64_t seed, bool traced);

}  // namespace sharedio::sim
