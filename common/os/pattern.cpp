#include "common/os/pattern.h"

#include <fmt/core.h>
#include <regex.h>

#include <array>

#include "common/core/error.h"
#include "common/core/text.h"

namespace sharedio {
namespace {
constexpr std::size_t max_pattern_length = 256;
}

void check_pattern(const std::string& pattern) {
  // Counted repeats multiply: a short pattern can take glibc gigabytes to compile.
  if (pattern.size() > max_pattern_length || contains(pattern, "{")) {
    throw InputError(
        fmt::format("a pattern has at most {} characters, and no '{{'", max_pattern_length));
  }
  pattern_matches(pattern, "");
}

bool pattern_matches(const std::string& pattern, const std::string& text) {
  regex_t compiled;
  if (const int error =
          ::regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_ICASE | REG_NOSUB)) {
    std::array<char, 128> cause{};
    ::regerror(error, &compiled, cause.data(), cause.size());
    throw InputError(fmt::format("broken pattern '{}': {}", printable(pattern), cause.data()));
  }
  const bool found = ::regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  ::regfree(&compiled);
  return found;
}

}  // namespace sharedio
