// sharedio status --problems
#pragma once

#include "common/core/text.h"

namespace sharedio {

// Returns the exit status, which is 1 only if a person is needed.
int show_problems(const Names& words, bool json);

}  // namespace sharedio
