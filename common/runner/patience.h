// Slurm runs the gate and the power-saving programs once, so they must outlast its absence.
#pragma once

#include <exception>

#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {

// Long enough for a restart of the controller.
inline constexpr Duration slurm_patience = 10min;
inline constexpr Duration slurm_retry = 2s;

// Repeats an action that talks to Slurm until it succeeds, or throws its last failure.
template <typename Attempt>
auto with_patience(const Attempt& attempt) {
  const Uptime give_up = now().uptime + slurm_patience;
  for (bool first = true;; first = false) {
    try {
      return attempt();
    } catch (const std::exception& error) {
      if (now().uptime > give_up) throw;
      if (first) log("{}; trying again", error.what());
    }
    sleep_for(slurm_retry);
  }
}

}  // namespace sharedio
