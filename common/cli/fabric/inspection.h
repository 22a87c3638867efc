// One look at the fabric, with Slurm's nodes and jobs, for `fabric`, `doctor` and `stress`.
#pragma once

#include "common/core/site_config.h"
#include "common/fabric/discovery.h"

namespace sharedio::sweep {

struct InspectionOptions {
  std::string from;  // A dump, in place of a scan.
  std::string port;
  int timeout = 600;
  int watch = 0;
  Names name_maps;
  Names suffixes;
  const Cabling* baseline = nullptr;
  bool asks_slurm = true;
};

struct Inspection {
  Plant plant;
  Readings readings;
  Flaws flaws;
  Names gaps;     // Why it is partial.
  Names skipped;  // What it was not to look at, or could not.

  bool is_sound() const { return gaps.empty() && std::ranges::all_of(flaws, &Flaw::is_old); }
};

// Throws if there is no fabric to look at.
Inspection inspect_fabric(const InspectionOptions& options, const Config& config);

}  // namespace sharedio::sweep
