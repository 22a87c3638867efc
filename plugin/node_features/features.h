// What the node_features plugin does, free of Slurm's interface.
#pragma once

#include <string>
#include <string_view>

namespace sharedio {

// This node's features, with commas between: the daemon's word, or else our own reading.
std::string own_features();

// `reported` is what a node has just published, and `known` what Slurm had. Names of other plugins
// and of slurm.conf stay. Those of ours that can change stay only if they were reported again.
std::string merge_features(std::string_view reported, std::string_view known);

// What the daemon says of a reboot of this node, for slurmd's log.
std::string reboot_outlook();

}  // namespace sharedio
