// Slurm as it is set up here: its settings, and our plugins in it.
#pragma once

#include "common/health/site.h"

namespace sharedio {

// Throws if Slurm does not answer.
Site read_site(const Settings& settings);

}  // namespace sharedio
