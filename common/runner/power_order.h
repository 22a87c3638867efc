// Switching nodes with the site's BMC commands: clients off before their host, and on after it.
// Each tray goes at its own pace, and one that fails holds up no other.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/core/site_config.h"
#include "common/core/slurm_facts.h"

namespace sharedio {

struct PowerRun {
  Names nodes;
  bool on = false;
  SlurmView addresses;
  std::function<void(const Names&)> announce;  // Their commands are about to start.
  std::function<bool()> gives_up;              // From then on, no command starts.
};

// The nodes that go before this one, if they are switched too.
Names switched_before(const Config& config, const std::string& node, bool on);

// A node is off once it has been seen off. A host is on once its daemon answers, and any other node
// once its command has succeeded. Returns why, for each node that did not get there.
std::map<std::string, std::string> switch_in_order(const Config& config, const PowerRun& run);

}  // namespace sharedio
