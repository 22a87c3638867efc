// What sharedio-resume is to do with each node of a call. This only decides.
#pragma once

#include <unordered_set>

#include "common/config/config.h"
#include "common/core/node_index.h"
#include "common/protocol/steps.h"
#include "common/runner/off_watch.h"

namespace sharedio {

// What the trays' nodes have answered.
struct Sighting {
  std::map<std::string, Peer> running;
  std::map<std::string, Presence> presence;  // Of the silent ones that matter.

  bool runs(const std::string& name) const {
    return running.contains(name) ||
           (presence.contains(name) && presence.at(name) == Presence::runs);
  }
};

struct WakePlan {
  Names plain;    // Nothing stands in the way.
  Names cold;     // Hosts that are off, and get ResumeCommand.
  Names dark;     // Those that may have power, and get PowerOnCommand, which resets none.
  Names after;    // The clients of both.
  Names gated;    // Running hosts that are to reboot.
  Names left_on;  // Those that Slurm took for off, and that may run already.
  Names busy;     // They run a job by now, and are left alone.
};

bool is_in_steps(const Tray& tray, const NodeIndex& nodes);
// Those that a job wants rebooted.
std::unordered_set<std::string> nodes_to_reboot(const SlurmView& view);

// With `changes_features`, Slurm wants every named node rebooted.
WakePlan plan_waking(const Config& config, const Names& named, bool changes_features,
                     const SlurmView& view, const Sighting& seen);

}  // namespace sharedio
