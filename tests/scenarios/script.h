// A scenario's script, played on the simulated tray. docs/development/simulation.md has its words.
#pragma once

#include <string>

namespace sharedio::sim {

// Returns the script with what happens, indented, in place of its indented lines. Throws, naming
// the line, if that makes no sense or a guarantee is broken.
std::string play(const std::string& script);

}  // namespace sharedio::sim
