// The commands of `sharedio`. Each has a file of its own, which registers it.
#pragma once

#include "common/arguments/command.h"
#include "common/config/config.h"

namespace sharedio {

struct Registration {
  Registration(const char* name, const char* summary, void (*define)(Command));
};

// The file that --config names, or the default.
const std::string& config_path();
// Read on first use.
const Config& config();

}  // namespace sharedio
