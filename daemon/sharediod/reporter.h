// The thread that brings this node's events and entries to sharedioctld, and fetches what earlier
// boots have left there. It sends each until the controller has said that it is stored.
#pragma once

#include "daemon/sharediod/state.h"

namespace sharedio {

[[noreturn]] void report_to_controller(SharedState& shared);

// Has it try now, and waits until it has, for at most `limit`.
void flush_reports(SharedState& shared, Duration limit);

}  // namespace sharedio
