// The output of `sharedio reboot --dry-run`.
#pragma once

#include "common/cli/reboot/setup.h"

namespace sharedio {

// The setup's view has the jobs. Returns the exit status: a fault if a node would get no reboot.
int print_plan(const RollSetup& setup, const std::vector<TrayMemory>& memories, Names warnings,
               bool json);

// Of that plan, only what stands in the deadline's way.
Names deadline_warnings(const RollSetup& setup, const std::vector<TrayMemory>& memories);

}  // namespace sharedio
