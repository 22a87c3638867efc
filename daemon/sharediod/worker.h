// The thread that carries out the agent's steps, so that no answer ever waits for Slurm.
#pragma once

#include "daemon/sharediod/state.h"

namespace sharedio {

[[noreturn]] void work(SharedState& shared);

}  // namespace sharedio
