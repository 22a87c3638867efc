// Times as people give them, in this machine's time zone.
#pragma once

#include <string>

#include "common/core/time.h"

namespace sharedio {

enum class Direction { back, ahead };

// 2026-12-25T18:40:00 or its start, or "90m", "12h" or "7d" from `now`. Throws InputError, naming
// `what`.
WallTime parse_time(const char* what, const std::string& text, WallTime now,
                    Direction direction = Direction::back);

struct LocalTime {
  WallTime moment;
  int weekday;  // From Monday, which is 0.
};

// When the clock on the wall shows `time` since midnight, so many days after `day`.
LocalTime on_local_clock(WallTime day, int days_later, std::chrono::minutes time);

}  // namespace sharedio
