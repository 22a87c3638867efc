// The seal under which power saving runs a site's command on a host. Slurm may show a host as
// powered down that runs, or is about to, and may give it a job before the command has acted.
#pragma once

#include "common/core/site_config.h"
#include "common/runner/sealer.h"

namespace sharedio {

// It is dated at the end of its lease, so no boot ends it before the command has run.
Claim power_seal(const Settings& settings, bool on);

// Of these hosts, those that a reading and the daemons' answers before it show as fit for the
// command.
using HostChoice =
    std::function<Names(const Names& hosts, const SlurmView& view, const Sealer& called)>;

// Drives the seals, which Slurm has already, until the command may act. Returns the hosts on which.
// A host's first claim is its seal. If Slurm loses that, the others are written again with it.
Names await_seals(const Config& config, TrayClaims& seals, const SlurmView& addresses,
                  const HostChoice& choose);

// Both outlast a short absence of slurmctld.
SlurmView read_patiently(const Names& nodes);
void write_patiently(const TrayClaims& claims);

}  // namespace sharedio
