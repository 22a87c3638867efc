// The loop of `sharedio reboot`: read Slurm, decide, act, show.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

// The trays, whose nodes are `members`, are in a ledger already. Returns the exit status.
int run_roll(const std::vector<Tray>& trays, const Names& members, const RollRules& rules,
             bool json);

}  // namespace sharedio
