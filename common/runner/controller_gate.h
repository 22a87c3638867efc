// Reboots that Slurm runs from the controller: under reboot_from_controller, and those that a job
// triggers while power saving is on.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/core/record.h"

namespace sharedio {

enum class RebootBy { controller_reboot_command, resume_command };

// Reboots the nodes that no other depends on, and runs the protocol for each host until it has been
// reset or its daemon has the request. False if anything failed.
bool gate_from_controller(const std::string& config_path, const Names& nodes, const Names& features,
                          RebootBy by);

// What a gate on a node has besides Slurm.
struct LocalGate {
  std::string boot;
  std::function<void(const Record&)> journal;           // It gets the request before Slurm does.
  std::function<bool(WallTime called)> pass_to_daemon;  // False if that is still silent.
};

// Takes the reboots that Slurm has issued for these nodes back, and stores them with the cause.
// At Stage::waiting a node's daemon carries on by itself. At Stage::failed an admin must.
// `called` is when Slurm ran the gate.
void refuse_reboots(const Names& nodes, const std::string& cause, Stage stage, WallTime called,
                    const std::optional<LocalGate>& local = std::nullopt);

}  // namespace sharedio
