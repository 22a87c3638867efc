// The log's account of the protocol: one line whenever something that an admin cares for changes.
#pragma once

#include "common/config/config.h"
#include "common/protocol/memory.h"

namespace sharedio {

void log_changes(const Memory& before, const Memory& after, const NodeConfig& config);

}  // namespace sharedio
