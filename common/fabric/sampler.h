// Reading the hardware's health. All of this may block: in a driver, or on the fabric.
#pragma once

#include <map>
#include <string>

#include "common/health/track.h"

namespace sharedio {

class Sampler {
 public:
  explicit Sampler(std::string sysfs) : sysfs_(std::move(sysfs)) {}

  // The ports that the history knows. Where sysfs has no counters, those of the last survey stand
  // in.
  std::vector<Reading> read(const History& history);

 private:
  // Each failed read writes to the kernel's log, so it is tried ever more rarely.
  struct Backoff {
    int pause = 0;
    int left = 0;
  };
  std::optional<std::uint64_t> read_counter(const std::string& path);

  std::string sysfs_;
  std::map<std::string, Backoff> failing_;
};

// libibmad blocks, writes to standard error and can exit, so a helper asks. `why_not` gets the
// cause if the question could not be put.
ManagerSurvey survey_managers(const std::string& sysfs, const Port& port, std::string& why_not);

}  // namespace sharedio
