// What commands print: tables for people and JSON for programs.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "common/core/text.h"

namespace sharedio {

// Aligned columns, with the first row as the heading. Empty cells show as "-", and outside text
// stays text.
void print_table(const std::vector<Names>& rows);
void print_json(const nlohmann::json& value);

}  // namespace sharedio
