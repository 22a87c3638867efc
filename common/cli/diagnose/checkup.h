// One run of the doctor, which `sharedio doctor` prints and `sharedio report` packs.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/fabric/sysfs.h"
#include "common/health/finding.h"
#include "common/health/history.h"
#include "common/health/site.h"

namespace sharedio {

struct CheckupOptions {
  Names nodes;
  std::string sysfs = default_sysfs;
  bool local = false;           // Ask neither Slurm nor other nodes.
  bool links_only = false;      // Nor the subnet manager.
  bool proves_launches = true;  // That may take the job table.
  bool no_fabric = false;
  bool tries_jobs = false;  // To see whether the launch check runs.
  int watch = 0;            // Seconds between two readings of this node.
  int days = 7;
};

struct Checkup {
  std::vector<History> nodes;
  Names silent;  // The nodes that were asked, and are not among those.
  std::optional<Site> site;
  Settings settings;
  SlurmView addresses;  // Empty if Slurm was not read.
  Findings findings;
  std::string fabric;  // These two are as `sharedio fabric` prints and saves them, or empty.
  std::string cabling;
  Names launch_checked;  // The nodes on which that check has been seen to run.
  std::map<std::string, WallTime> seen_since;  // How far back each node's drops are known.
  Names skipped;                               // What could not be examined, and why.
};

Checkup run_checkup(const CheckupOptions& options);

std::string format_checkup(const Checkup& checkup);
nlohmann::json checkup_json(const Checkup& checkup);

}  // namespace sharedio
