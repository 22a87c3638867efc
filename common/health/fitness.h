// Whether a link is fit for jobs, and whether the cluster can spare a node whose link is not.
#pragma once

#include "common/core/settings.h"
#include "common/health/history.h"

namespace sharedio {

// Sets the history's fault when a threshold is passed, and clears it after the quiet period.
void judge_fitness(History& history, const HealthSettings& settings, WallTime now);

// The link was repaired at that time, so nothing from before counts against it.
void note_repair(History& history, WallTime time);

// `view` has every node. Those drained first keep their place, so nodes that drained at the same
// moment agree on which of them must return. One whole tray always fits, unless `percent` is zero.
bool has_room_to_drain(const SlurmView& view, const std::string& node, std::size_t tray_size,
                       int percent);

// When an unfit node counts the drained ones. That reads every node from Slurm, so a fault of the
// whole fabric is spread to about 10 such reads a second.
class Admission {
 public:
  // `shown`: Slurm shows this node as drained for its health.
  bool must_count(History& history, bool shown, std::size_t cluster_size, Uptime now);
  // `room` is nothing if Slurm did not answer.
  void counted(History& history, std::optional<bool> room, std::size_t cluster_size, Uptime now);

 private:
  Uptime due_ = never;
};

}  // namespace sharedio
