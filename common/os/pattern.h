// A site's pattern: a POSIX extended regular expression, in any letter case.
#pragma once

#include <string>

namespace sharedio {

// Throws InputError with the cause.
void check_pattern(const std::string& pattern);
bool pattern_matches(const std::string& pattern, const std::string& text);

}  // namespace sharedio
