// The site's own commands. Each runs under CommandTimeout, and each of these throws with the key,
// the nodes and the cause if it fails.
#pragma once

#include <string>

#include "common/core/settings.h"

namespace sharedio {

// {node} in a word stands for `nodes`. If no word has it, they are added as the last one.
Names with_nodes(Names command, const std::string& nodes);

// Once, with a host list, as Slurm would run it.
void run_for_list(const char* key, const Names& command, const Names& nodes,
                  const Settings& settings, const Names& more_arguments = {});

// PowerOnCommand or PowerOffCommand, once for each node, several at a time.
void switch_power(const Settings& settings, const Names& nodes, bool on);

}  // namespace sharedio
