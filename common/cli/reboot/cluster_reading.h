// What a roll knows of Slurm.
#pragma once

#include "common/core/slurm_facts.h"

namespace sharedio {

class RollReading {
 public:
  const SlurmView& view() const { return view_; }

  // A long queue makes the job table costly, so unless `needs_jobs`, this may go by an older one.
  // That can delay a tray, and no more: a step, Slurm and the gate look at the jobs themselves.
  void read(bool needs_jobs, bool needs_settings);

 private:
  SlurmView view_;
  Uptime table_due_{};
  std::map<std::string, WallTime> boot_times_;
};

}  // namespace sharedio
