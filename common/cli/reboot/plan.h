// The output of `sharedio reboot --dry-run`.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

// Returns the exit status: a fault if a node would get no reboot.
int print_plan(const std::vector<TrayFacts>& trays, const RollRules& rules, bool json);

}  // namespace sharedio
