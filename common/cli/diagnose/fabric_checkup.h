// The doctor's look at the fabric.
#pragma once

#include "common/cli/diagnose/checkup.h"

namespace sharedio {

// Adds the findings of a sweep that touch `nodes`, or all if there are none, and names the switch
// of trays that have dropped together. It says so if it cannot sweep.
void examine_fabric(Checkup& checkup, const Config& config, const Names& nodes, bool asks_slurm);

}  // namespace sharedio
