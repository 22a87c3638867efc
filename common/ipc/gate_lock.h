// A gate that hands a reboot back itself writes twice, and between the two the host looks as if an
// admin had cancelled. This lock keeps a daemon that starts then from reading Slurm.
#pragma once

#include "common/os/descriptor.h"

namespace sharedio {

// Held until the descriptor closes. Gates do not wait for each other.
Descriptor lock_for_gate();
void await_gates();

}  // namespace sharedio
