// The log's account of the protocol: one line whenever something that an admin cares for changes.
#pragma once

#include "daemon/sharediod/state.h"

namespace sharedio {

void log_changes(const Memory& before, const State& state);

}  // namespace sharedio
