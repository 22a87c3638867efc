// A diskless node forgets at its boot which ports it has used, and would not miss one that stays
// down. So the gate notes them in the node's Comment, where the next daemon finds them.
#pragma once

#include "common/core/link.h"
#include "common/core/settings.h"

namespace sharedio {

// Neither throws: a reboot goes ahead without its note.
void note_ports(const std::string& node, const std::vector<UsedPort>& ports);
// Asks these nodes' daemons for theirs.
void note_ports(const Names& nodes, const Settings& settings);

}  // namespace sharedio
