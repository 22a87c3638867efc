// Whether a tray's claims let a job start. The node's daemon runs this for each prolog, and a
// helper does when the daemon is silent.
#pragma once

#include "common/core/site_config.h"
#include "common/protocol/seal.h"

namespace sharedio {

struct LaunchCheck {
  NodeConfig config;
  Claims copy;
  bool has_heard_host = false;   // Since this node's boot.
  std::optional<Peer> own_word;  // On a host, what its daemon would answer.
  SlurmView addresses;
  std::optional<std::chrono::seconds> resume_timeout;
};

// Asks the host's daemon, and Slurm only if that cannot vouch. Slurm's answer also fills in
// `resume_timeout`.
Verdict check_tray(LaunchCheck& check);

// How long the prolog may hold a job for this verdict, before it refuses the job.
std::chrono::seconds wait_limit(const Verdict& verdict, const Settings& settings,
                                std::optional<std::chrono::seconds> resume_timeout);

}  // namespace sharedio
