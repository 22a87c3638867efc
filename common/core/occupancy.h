// What stands in the way of a host's reset.
#pragma once

#include <string>
#include <vector>

#include "common/core/slurm_facts.h"
#include "common/core/tray.h"

namespace sharedio {

struct Occupancy {
  bool empty = false;
  std::string obstacle;  // "n001 is busy (job 4711)"
  JobId last_job = 0;    // The one that may run longest.
};

// The job that waits for the host to boot, if any.
const Job* triggering_job(const Node& host, const std::vector<Job>& jobs);

// Running, suspended, completing and configuring jobs all count, except one that waits for this
// very reboot. The host's own count only where Slurm would not wait for them. Without the job list
// the tray is not empty.
Occupancy occupancy(const Tray& tray, const SlurmView& view);

// Whether `a` may run longer than `b`.
bool ends_later(const Job& a, const Job& b);

}  // namespace sharedio
