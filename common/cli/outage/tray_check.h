// --check: a roll's check, for `guard` and `service end`.
#pragma once

#include <map>

#include "common/core/text.h"
#include "common/core/time.h"

namespace sharedio {

using Rates = std::map<std::string, double>;  // Gb/s, by node.

// Of the nodes whose links are up.
Rates present_rates(const Names& nodes);

// Waits for the nodes' daemons and links for up to `patience`, and then runs CheckCommand. Says why
// a tray has failed, and returns that by its host.
std::map<std::string, std::string> check_whole_trays(const Names& nodes, const Rates& before,
                                                     Duration patience);

}  // namespace sharedio
