// Whether the daemons would protect their trays, by what each says of itself.
#pragma once

#include <map>
#include <set>

#include "common/core/site_config.h"
#include "common/core/slurm_facts.h"
#include "common/health/finding.h"

namespace sharedio {

// It is small, since sharedioctld asks every node for it every few minutes.
struct Brief {
  bool observes = false;
  Tray tray;  // As its own file has it.
  WallTime started{};
  WallTime checked{};  // When a prolog last asked it.
  bool busy = false;   // It knows of a job, or one has only just ended.
  bool link_up = false;
  bool unfit = false;
  std::uint64_t drops = 0;
  std::string took_link;
  std::vector<std::pair<std::string, std::string>> guids;  // Of each port's node and system.
  std::string unheard;                                     // Why its reports do not arrive.
};

using Briefs = std::map<std::string, Brief>;

// Files that differ from `config`, and roles that a reset has shown to be the wrong way round.
Findings examine_protection(const Config& config, const Briefs& briefs);

// The nodes on which a job has begun to run since the time given for them, and before `asked`.
std::set<std::string> with_jobs_since(const std::map<std::string, WallTime>& nodes,
                                      const std::vector<Job>& jobs, WallTime asked);
Finding launch_unchecked(Names nodes);

}  // namespace sharedio
