// Whether a guard's command still runs. A guard that has been killed leaves the same seal as one
// that is flashing, so one that lives renews its claim every few seconds.
#pragma once

#include <thread>

#include "common/cli/outage/outage.h"

namespace sharedio {

// Renews the outage's seal for as long as it exists. Nothing else may use the outage meanwhile.
class Pulse {
 public:
  explicit Pulse(Outage& outage);

 private:
  std::jthread thread_;
};

// Of these nodes, the hosts whose guard is seen to live. With a guard's seal, that takes seconds.
Names hosts_with_live_guard(const Names& nodes);

}  // namespace sharedio
