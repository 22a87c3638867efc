// Whether a guard's command still runs. A guard that has been killed leaves the same seal as one
// that is flashing, so one that lives renews its claim every few seconds.
#pragma once

#include "common/cli/outage/outage.h"
#include "common/os/parallel.h"

namespace sharedio {

// Renews the outage's seal for as long as the action runs, which must not use the outage.
void with_pulse(Outage& outage, Action action);

// Of these nodes, the hosts whose guard is seen to live. With a guard's seal, that takes seconds.
Names hosts_with_live_guard(const Names& nodes);

}  // namespace sharedio
