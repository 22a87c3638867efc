// The commands of `sharedio`. Each has a file of its own, which registers it.
#pragma once

#include <map>

#include "common/arguments/command.h"
#include "common/config/config.h"

namespace sharedio {

struct Registration {
  struct Entry {
    const char* summary;
    void (*define)(Command);
  };
  Registration(const char* name, const char* summary, void (*define)(Command));
};

std::map<std::string, Registration::Entry>& registered_commands();

// The file that --config names, or the default.
std::string& config_path();
// Read on first use.
const Config& config();

}  // namespace sharedio
