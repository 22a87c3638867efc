// Ctrl-C, for a command that has to clean up after itself.
#pragma once

#include "common/core/time.h"

namespace sharedio {

// From now on SIGINT, SIGTERM and SIGHUP only set what `interrupted` returns.
void catch_interrupts();
bool interrupted();
// Ends early on an interrupt.
void pause_for(Duration duration);

}  // namespace sharedio
