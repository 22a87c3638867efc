// The stored rolls, of this machine and of sharedioctld.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/core/settings.h"

namespace sharedio {

// The report on each, without its trays. One that cannot be read has `name`, `state` and `needs`.
nlohmann::json stored_rolls(const Settings& settings);
// The same with those of sharedioctld. `error` says why these are missing.
nlohmann::json known_rolls(const Settings& settings, std::string& error);

// With its trays. Throws InputError if there is none of that name.
nlohmann::json report_on_roll(const Settings& settings, const std::string& name);

// Has this machine's sharedioctld drive the roll. With no name, this only asks whether it would.
void detach_roll(const Settings& settings, const std::string& name);

}  // namespace sharedio
