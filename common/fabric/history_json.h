// The JSON form of a history: the answer to {"op":"health"}, and the file that outlives the daemon.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/health/history.h"

namespace sharedio {

void to_json(nlohmann::json& out, const Event& event);
void from_json(const nlohmann::json& in, Event& event);
void to_json(nlohmann::json& out, const History& history);
void from_json(const nlohmann::json& in, History& history);

// Of an earlier boot's history only the events are kept, and whose they are. Its `boot` is
// then empty. A broken file is logged and ignored.
History load_history(const std::string& path, const std::string& boot);
void save_history(const std::string& path, const History& history);

}  // namespace sharedio
