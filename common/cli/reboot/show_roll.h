// The output of `sharedio roll list` and `show`. Each returns the exit status.
#pragma once

#include <string>

namespace sharedio {

int list_rolls(bool json);
int show_roll(const std::string& name, bool all_trays, bool json);

}  // namespace sharedio
