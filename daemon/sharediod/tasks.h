// A roll's tasks. Each has a folder in /run, which is what keeps it from running twice in one boot.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/sharediod/state.h"

namespace sharedio {

// How the task of a claim's step stands. If it has not begun, this reads Slurm, and starts it if
// Slurm says so.
nlohmann::json follow_task(SharedState& shared, const nlohmann::json& request);

// For each task of this node, why its program cannot run, or an empty text.
nlohmann::json list_tasks(SharedState& shared, const nlohmann::json& request);

}  // namespace sharedio
