// What the simulation's referee and the search's judge may find: a race that they excuse, or a
// guarantee that is broken.
#pragma once

#include <array>
#include <stdexcept>

namespace sharedio::sim {

enum class Race { overwritten, late_cancel, lost_by_slurm };
inline constexpr std::array race_names{"overwritten", "late_cancel", "lost_by_slurm"};

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace sharedio::sim
