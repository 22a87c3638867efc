// What the daemon answers, and to whom.
#pragma once

#include <sys/types.h>

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "daemon/sharediod/state.h"

namespace sharedio {

struct Asker {
  uid_t uid = 0;
  bool remote = false;
};

// Such a request is root's alone, and gets a thread of its own.
bool may_block(const nlohmann::json& request);

// Never throws: a bad request gets {"error": ...}.
nlohmann::json answer(SharedState& shared, const nlohmann::json& request, Asker asker);
std::string answer_line(SharedState& shared, std::string_view line, Asker asker);

}  // namespace sharedio
