// What a roll would do, if every job ran to its limit and every reboot took the expected time.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

struct Forecast {
  Move move;         // Its state now, and what it waits for.
  bool due = false;  // It still has its reboot before it.
  bool backfills = false;
  std::optional<WallTime> reboot_at;  // Nothing if that cannot be known.
  // Node time between the end of each node's jobs and the reboot. Backfill offers it to short jobs.
  std::optional<std::chrono::seconds> idle;
};

std::vector<Forecast> forecast(const std::vector<TrayFacts>& trays, const RollRules& rules,
                               WallTime now);

}  // namespace sharedio
