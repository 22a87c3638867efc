// Slurm runs the gate and the power-saving programs once, so they must outlast its absence.
#pragma once

#include <exception>

#include "common/core/slurm_facts.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {

// Long enough for a restart of the controller.
inline constexpr Duration slurm_patience = 10min;
inline constexpr Duration slurm_retry = 2s;

// Repeats an action that reads Slurm and writes by that, while others' changes come in between.
template <typename Attempt>
auto until_written(const Attempt& attempt) {
  constexpr int max_attempts = 100;
  for (int attempts = 1;; ++attempts) {
    try {
      return attempt();
    } catch (const std::runtime_error& error) {
      if (!std::string_view(error.what()).ends_with(overtaken) || attempts == max_attempts) throw;
    }
  }
}

// Repeats an action that talks to Slurm until it succeeds, or throws its last failure.
template <typename Attempt>
auto with_patience(const Attempt& attempt) {
  const Uptime give_up = now().uptime + slurm_patience;
  for (bool first = true;; first = false) {
    try {
      return until_written(attempt);
    } catch (const std::exception& error) {
      if (now().uptime > give_up) throw;
      if (first) log("{}; trying again", error.what());
    }
    sleep_for(slurm_retry);
  }
}

}  // namespace sharedio
