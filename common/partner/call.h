// Calling the daemons of other nodes, many at a time.
#pragma once

#include <functional>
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
  bool reached = false;  // A daemon has signed this answer, even if it is an error.
  std::string address;   // Its number, which spares the next call a lookup.
};

// One answer for each node. A node is reached at its NodeAddr in `view`, or else by its name.
// `deadline` holds for each call.
std::map<std::string, Answer> ask_daemons(const Settings& settings, const Names& nodes,
                                          const SlurmView& view, const Json& request,
                                          Duration deadline = 1s);

// The same, with a request of its own for each node.
using RequestFor = std::function<Json(const std::string& node)>;
std::map<std::string, Answer> ask_each_daemon(const Settings& settings, const Names& nodes,
                                              const SlurmView& view, const RequestFor& request_for,
                                              Duration deadline = 1s);

// Connects and sends nothing. An answer has no error if something listens on that port.
std::map<std::string, Answer> knock(std::uint16_t port, const Names& nodes, const SlurmView& view,
                                    Duration deadline);

}  // namespace sharedio
