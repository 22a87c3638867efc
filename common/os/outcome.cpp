#include <fmt/core.h>

#include "common/os/subprocess.h"

namespace sharedio {

std::string Outcome::describe() const {
  const auto how = timed_out   ? std::string("did not finish in time")
                   : signalled ? fmt::format("was ended by signal {}", exit_code - 128)
                               : fmt::format("exited with {}", exit_code);
  const auto last_line = trim(split(trim(errors), '\n').back());
  return last_line.empty() ? how : fmt::format("{}: {}", how, printable(last_line, 200));
}

}  // namespace sharedio
