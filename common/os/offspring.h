// Finds what a command has started, also after that command was killed. The mark is a variable in
// the environment, since ssh and sudo close the descriptors that they inherit.
#pragma once

#include <optional>
#include <string>

namespace sharedio {

inline constexpr const char* mark_variable = "SHAREDIO_CLAIM";

// Every program that this process starts from now on bears the mark, and passes it on.
void mark_offspring(const std::string& mark);
// The id of a process that bears it, among those of this machine that we may look into.
std::optional<int> find_offspring(const std::string& mark);

}  // namespace sharedio
