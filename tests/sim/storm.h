// The load on slurmctld when a whole cluster loses its links together, and when they return.
#pragma once

namespace sharedio::sim {

// Prints the peaks. False if they miss the target, or a node is not drained and returned.
bool run_storm(int nodes);

}  // namespace sharedio::sim
