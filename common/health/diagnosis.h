// From the nodes' histories to findings.
#pragma once

#include <set>

#include "common/core/site_config.h"
#include "common/health/detect.h"
#include "common/health/finding.h"
#include "common/health/history.h"

namespace sharedio {

struct Examination {
  const Config& config;
  const std::vector<History>& nodes;
  const SlurmView& view;  // Empty if Slurm was not read.
  WallTime now{};
  WallTime since{};            // Earlier events are left out.
  std::set<std::string> dark;  // The nodes that seem to be off.
};

// Each port's own faults. Those of a shared adapter are one finding for its tray.
Findings examine_links(const Examination& examination);
// The subnet managers: whether one answers, how many there are, and where the master runs.
Findings examine_managers(const Examination& examination);
// Firmware and rates among like adapters, and GUIDs against the configuration.
Findings examine_adapters(const Examination& examination);

// Nodes that report one adapter, and are not configured to share it.
Findings unlisted_trays(const Config& config, const std::vector<DetectedTray>& detected);

// Faults first. Findings that say the same of several nodes become one.
Findings in_order(Findings findings);

// The same for every port of one physical link, whichever node of the tray it shows on.
std::string link_identity(const Config& config, const std::string& node, const Port& port);

}  // namespace sharedio
