// On the controller, the gate runs the agent of a host's daemon for each host of its call. They
// take their steps together, so that all share each round of calls and each reading of Slurm.
#pragma once

#include <functional>

#include "common/core/site_config.h"

namespace sharedio {

// Throws if the site's command fails. It is called from several threads.
using Rebooter = std::function<void(const Names&)>;

// Returns once no host's ResumeTimeout clock runs: each has been reset, or its request is stored
// for its daemon. False if that failed for any.
bool act_for_hosts(const Config& config, const Names& hosts, const Rebooter& reboot);

}  // namespace sharedio
