// This node's name in Slurm, as far as it can be told without asking Slurm.
#pragma once

#include "common/core/site_config.h"

namespace sharedio {

inline constexpr const char* unknown_name =
    "this node's name in Slurm is not known, so it may be a host. Give it as NodeName in "
    "sharedio.conf";

// NodeName, or else the first of the machine's names that the file has, or else its host name.
std::string own_name(const Config& config);

}  // namespace sharedio
