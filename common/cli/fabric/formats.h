// What a sweep has found, for people and for other tools. Outside text stays text in each.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/cli/fabric/inspection.h"

namespace sharedio::sweep {

std::string format_text(const Inspection& found);
nlohmann::json as_json(const Inspection& found);
std::string format_html(const Inspection& found);
std::string format_dot(const Inspection& found);
std::string format_metrics(const Inspection& found);

// "4711, 4712"
std::string job_list(const Flaw& flaw);

}  // namespace sharedio::sweep
