// What came together with a link's drops, and whether that names their cause.
#pragma once

#include <map>
#include <set>

#include "common/health/finding.h"
#include "common/health/history.h"

namespace sharedio {

struct DropTally {
  std::size_t drops = 0;
  std::size_t hot = 0;
  std::size_t failover = 0;
  std::size_t cable = 0;
  std::size_t partner = 0;
  std::size_t together = 0;
  std::size_t loaded = 0;
  std::uint64_t samples = 0;
  std::uint64_t hot_samples = 0;
  WallTime last{};

  void add(const DropTally& more);
};

// When the links of which trays have dropped, by the tray's host.
using DropTimes = std::map<WallTime, std::set<std::string>>;

// The port's unplanned drops from `since` on. `tray` is its own key in `times`.
DropTally tally_drops(const History& history, const PortHistory& port, int hot_celsius,
                      WallTime since, const DropTimes& times, const std::string& tray);

// Fills in the coincidences, the cause and the next step.
void explain_drops(Finding& finding, const DropTally& tally, int hot_celsius);

}  // namespace sharedio
