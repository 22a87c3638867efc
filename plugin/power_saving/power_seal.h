// The seal under which power saving runs a site's command on a host. Slurm may show a host as
// powered down that runs, or is about to, and may give it a job before the command has acted.
#pragma once

#include "common/runner/tray_claims.h"

namespace sharedio {

// It is dated at the end of its lease, so no boot ends it before the command has run.
Claim power_seal(const Node& host, const Settings& settings);

// Both outlast a short absence of slurmctld.
SlurmView read_patiently(const Names& nodes);
void write_patiently(const TrayClaims& claims);

}  // namespace sharedio
