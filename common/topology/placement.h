// Each node's one leaf. Slurm refuses some jobs on a node that is under two.
#pragma once

#include <optional>
#include <vector>

#include "common/topology/roster.h"

namespace sharedio::topology {

// For each member, or nothing if it is not on the fabric. A node on several fabrics goes to the one
// with the most adapters. There it takes the leaf that the most nodes have their first adapter on,
// so nodes that share their leaves stay together however their adapters are named.
using Placement = std::vector<std::optional<SwitchId>>;

Placement place(const Graph& graph, const std::vector<Member>& members);

}  // namespace sharedio::topology
