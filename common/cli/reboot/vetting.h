// What is checked before a roll changes anything.
#pragma once

#include "common/cli/reboot/setup.h"

namespace sharedio {

// Throws InputError, with the file and line of a step, for what could never be carried out.
void vet_programs(const RollSpec& spec);
void vet_roll(const RollSetup& setup);

// Runs the doctor's checks on the trays whose work has not begun, and skips those whose pairing is
// wrong. Returns what else the admin should know.
Names run_preflight(const RollSetup& setup, std::vector<TrayMemory>& memories);

}  // namespace sharedio
