// The events of several nodes, as one list in the order of time.
#pragma once

#include "common/health/history.h"

namespace sharedio {

// Its first row is the heading.
std::vector<Names> event_rows(const std::vector<History>& nodes);

}  // namespace sharedio
