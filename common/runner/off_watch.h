// Seeing a node go off. A BMC's command may return while the node still shuts down, or without any
// effect, and Slurm shows whatever it was told. So the node itself is tried.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/core/settings.h"
#include "common/core/slurm_facts.h"

namespace sharedio {

enum class Presence {
  runs,     // sharediod or slurmd takes a connection.
  refuses,  // Its services have stopped and its kernel has not, or a firewall answers for it.
  dark,
};

std::map<std::string, Presence> presence_of(const Settings& settings, const Names& nodes,
                                            const SlurmView& view);

// For one node that has been told to go off.
class OffWatch {
 public:
  // A refusal may last for ever, so after `grace` it counts as off too.
  bool sees_off(Presence presence, Uptime now, Duration grace);

 private:
  Uptime refuses_since_ = never;
};

// Calls `on_off` for each node as it is seen off. Returns those that were not in time.
Names await_off(const Settings& settings, Names nodes, const SlurmView& view, Duration limit,
                const std::function<void(const std::string&)>& on_off);

}  // namespace sharedio
