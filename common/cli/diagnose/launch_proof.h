// Whether the launch check really runs, by the SPANK plugin or by Prolog. Each daemon counts the
// checks, so a job that has started on its node proves it one way or the other.
#pragma once

#include "common/cli/diagnose/checkup.h"

namespace sharedio {

// `asked` is when the daemons were. With `tries_jobs`, a node that has had no job is given one.
void prove_launch_check(Checkup& checkup, const Config& config, const SlurmView& view,
                        WallTime asked, bool tries_jobs);

}  // namespace sharedio
