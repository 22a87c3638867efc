// The gate as slurmd runs it.
#pragma once

#include <string>

namespace sharedio {

// Reboots this node, passes the request to the daemon, or hands it back to Slurm with the cause.
// Returns the exit status.
int gate_this_node(const std::string& config_path, bool dry_run);

}  // namespace sharedio
