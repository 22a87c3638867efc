// Starting a program that is to outlive this daemon, and to be free of its sandbox.
#pragma once

#include "common/core/text.h"

namespace sharedio {

// Under systemd it becomes the unit of that name. Throws if it cannot be started.
void start_apart(const std::string& unit, const Names& argv);

}  // namespace sharedio
