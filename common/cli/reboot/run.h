// The loop of `sharedio reboot`: read Slurm, decide, act, show.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

// `enrolment` puts the trays, whose nodes are `members`, in a ledger. Returns the exit status.
int run_roll(const std::vector<Tray>& trays, const Names& members, const Changes& enrolment,
             const RollRules& rules, bool json);

}  // namespace sharedio
