// Whether the command of a guard's or a power-off's seal still runs. One that has been killed
// leaves the same seal as one that is at work, so one that lives renews its claim every few
// seconds. What a killed one had started runs on, and can be seen on its own machine.
#pragma once

#include <map>
#include <set>

#include "common/runner/background.h"
#include "common/runner/claim_runner.h"

namespace sharedio {

// Renews the seal for as long as the action runs, which must not use the runner.
void with_pulse(ClaimRunner& runner, Action action);

struct Pulses {
  Names live;                 // The nodes with a command that runs, or may.
  std::optional<int> orphan;  // A process here that a killed one has left behind.
  // The claims that have lost theirs, by id, with the count at which they stood.
  std::map<std::string, std::uint32_t> dead;

  // "n002", or "n002, as process 4711 of this machine"
  std::string where() const;
  // Whether no reset can come of it any more. That is not known of a claim that has come since.
  bool is_idle(const Claim& claim) const {
    return !claim.has_pulse() || (dead.contains(claim.id) && claim.n <= dead.at(claim.id));
  }
};

// Of these nodes' claims of these kinds. If there are any, that takes seconds.
Pulses take_pulses(const Names& nodes, const std::set<ClaimKind>& kinds);

}  // namespace sharedio
