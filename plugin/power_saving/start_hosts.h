// Starting hosts that seem to be off, as a claim. Nothing shows that a host is in the middle of a
// boot, and a site's ResumeCommand may reset one that is.
#pragma once

#include <functional>

#include "common/core/site_config.h"
#include "common/core/slurm_facts.h"

namespace sharedio {

struct HostStart {
  Names cold;  // For ResumeCommand, which runs under a seal.
  Names dark;  // For PowerOnCommand.
  Names features;
  Duration limit{};
  // Gets those whose daemons answer while others' do not yet. It must return at once.
  std::function<void(const Names&)> on_early;
};

// Returns when their daemons answer, or after the limit. `planned` is what found them off.
void start_hosts(const Config& config, const HostStart& start, const SlurmView& planned);

}  // namespace sharedio
