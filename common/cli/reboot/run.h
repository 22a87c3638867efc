// A roll's driver: the loop that reads Slurm, decides, stores what it has decided, and acts.
#pragma once

#include "common/cli/reboot/setup.h"

namespace sharedio {

struct RollRun {
  RollStore* store = nullptr;  // Taken by this process. Null for a roll without a name.
  std::vector<TrayMemory> memories;
  Names warnings;
  bool json = false;
};

// Returns the exit status.
int run_roll(const RollSetup& setup, RollRun run);

// Stores how the trays stand, and sums that up in `state`.
void store_trays(const RollSetup& setup, const std::vector<TrayMemory>& memories,
                 const std::vector<Move>& moves, RollState& state, RollStore& store);

}  // namespace sharedio
