// What a roll would do, if every job ran to its limit and every tray took the expected time.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

struct Forecast {
  Move move;                          // Its state now, and what it waits for.
  bool due = false;                   // It still has its work before it.
  std::optional<WallTime> reboot_at;  // When that begins. Nothing if that cannot be known.
  // Node time between the end of each node's jobs and then. Backfill offers it to short jobs.
  std::optional<std::chrono::seconds> idle;
};

// It takes every tray to need its steps, whatever SkipIf would say.
std::vector<Forecast> forecast(const std::vector<TrayFacts>& trays,
                               std::vector<TrayMemory> memories, const RollRules& rules,
                               const SlurmView& view, WallTime now);

// When the last tray that has not failed is back. `unknown_time` if that cannot be known, and the
// epoch if none is left.
WallTime expected_end(const std::vector<Move>& moves);

// The jobs that may still run at the deadline, on trays that have their work before them.
std::vector<Job> jobs_past_deadline(const std::vector<TrayFacts>& trays,
                                    const std::vector<Forecast>& plan, const RollRules& rules);

}  // namespace sharedio
