// The keys of sharedio.conf that hold for the whole cluster, and the values that each takes.
#pragma once

#include "common/core/settings.h"
#include "common/core/syntax.h"

namespace sharedio {

// False if the key is not a setting.
bool apply_setting(Settings& settings, const Pair& pair);

}  // namespace sharedio
