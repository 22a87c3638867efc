// The one failure that callers tell apart from the rest.
#pragma once

#include <stdexcept>

namespace sharedio {

// Bad usage or input. Programs exit with 2 on it, and with 1 on any other exception.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace sharedio
