// A client that is powered on before its host has finished POST is denied power.
#pragma once

#include "common/core/settings.h"
#include "common/core/slurm_facts.h"

namespace sharedio {

// Returns once each host's daemon answers, with those that did not in time.
Names await_hosts(const Settings& settings, Names hosts, const SlurmView& view, Duration limit);

}  // namespace sharedio
