// What the node_features plugin does, free of Slurm's interface.
#pragma once

#include <string>
#include <string_view>

namespace sharedio {

// This node's features, with commas between: the daemon's word, or else our own reading.
std::string own_features();

// `reported` is what a node has just published, and `known` what Slurm had. Names of other plugins
// and of slurm.conf stay while they are `available`. A new role or link speed replaces the old one,
// but a link that was down at the report costs nothing.
std::string merge_features(std::string_view reported, std::string_view known,
                           std::string_view available);

// What the daemon says of a reboot of this node, for slurmd's log.
std::string reboot_outlook();

}  // namespace sharedio
