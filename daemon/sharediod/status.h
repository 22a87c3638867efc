// The answer to {"op":"status"}.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/sharediod/state.h"

namespace sharedio {

nlohmann::json status_of(const State& state, Now now);

}  // namespace sharedio
