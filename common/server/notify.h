// systemd's notification socket. Both do nothing outside a unit.
#pragma once

#include <optional>
#include <string_view>

#include "common/core/time.h"

namespace sharedio {

bool runs_under_systemd();

void notify_systemd(std::string_view state);
// How often WatchdogSec wants to hear from us.
std::optional<Duration> watchdog_interval();

}  // namespace sharedio
