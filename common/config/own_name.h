// This node's name in Slurm, as far as it can be told without asking Slurm.
#pragma once

#include "common/core/site_config.h"

namespace sharedio {

inline constexpr const char* unknown_name =
    "this node's name in Slurm is not known, so it may be a host. Add a line with NodeName "
    "and NodeHostname to sharedio.conf";

// NodeName, or else the noted name, or else the first of the machine's names that the file has, or
// else its host name.
std::string own_name(const Config& config);

// What the daemon has learnt from Slurm in this boot, for the node's other programs and its own
// next start. Empty if nothing.
std::string noted_name();
void note_name(const std::string& name);

}  // namespace sharedio
