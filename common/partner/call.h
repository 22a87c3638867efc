// Calling the daemons of other nodes, many at a time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/core/settings.h"
#include "common/core/slurm_facts.h"
#include "common/ipc/json.h"

namespace sharedio {

struct Answer {
  Json reply;
  std::string error;     // Empty if the daemon answered.
  bool refused = false;  // The node is there, and no daemon listens.
};

// One answer for each node. A node is reached at its NodeAddr in `view`, or else by its name.
// `deadline` holds for each call.
std::map<std::string, Answer> ask_daemons(const Settings& settings, const Names& nodes,
                                          const SlurmView& view, const Json& request,
                                          Duration deadline = 1s);

}  // namespace sharedio
