// A node is out while it is in a repair or a power-off, or its tray has failed in a roll. It may
// then have no daemon to put its drain back. Slurm takes that drain off at `state=power_down`, and
// at every suspend with idle_on_node_suspend.
#pragma once

#include "common/config/config.h"
#include "common/core/slurm_facts.h"

namespace sharedio {

// Drains those of the nodes again that are out, and that Slurm shows as open and asleep. `view` has
// their trays, here and below.
void keep_drained(const Config& config, Names nodes, const SlurmView& view);

// Those of the nodes that are out, and that Slurm wakes for a job.
Names woken_while_out(const Config& config, Names nodes, const SlurmView& view);
// A repair or a power-off of the node has begun between these two readings of its host.
bool is_taken_out_since(const Node& host, const Node& planned, const std::string& node);
// Has Slurm requeue the job of each that is still out, and stop waiting for its boot. Returns
// those.
Names refuse_to_wake(const Config& config, const Names& nodes);

}  // namespace sharedio
