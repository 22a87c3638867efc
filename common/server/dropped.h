// Anyone on the network can cause a message to be dropped, so those must not fill the log.
#pragma once

#include <atomic>

#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {

inline void log_dropped(const char* cause) {
  constexpr Duration interval = 10s;
  static std::atomic<Uptime> quiet_until{};
  if (now().uptime < quiet_until.load()) return;
  quiet_until = now().uptime + interval;
  log("dropped a message from the network: {}", printable(cause, 100));
}

}  // namespace sharedio
