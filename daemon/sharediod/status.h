// The answers to {"op":"status"} and {"op":"brief"}.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/health/protection.h"
#include "daemon/sharediod/state.h"

namespace sharedio {

nlohmann::json status_of(const State& state, Now now);
Brief brief_of(const State& state, Now now);

}  // namespace sharedio
