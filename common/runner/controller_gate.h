// Reboots that Slurm runs from the controller: under reboot_from_controller, and those that a job
// triggers while power saving is on.
#pragma once

#include <functional>
#include <string>

#include "common/core/record.h"

namespace sharedio {

inline constexpr const char* waits_for_step = "a step of a roll runs on its tray";

enum class RebootBy { controller_reboot_command, resume_command };

// Reboots the nodes that no other depends on, and runs the protocol for each host until it has been
// reset or its daemon has the request. False if anything failed.
bool gate_from_controller(const std::string& config_path, const Names& nodes, const Names& features,
                          RebootBy by);

// Takes the reboots that Slurm has issued for these nodes back, and stores them with the cause.
// At Stage::waiting a node's daemon carries on by itself. At Stage::failed an admin must. `journal`
// gets each request before Slurm does.
void refuse_reboots(const Names& nodes, const std::string& cause, Stage stage,
                    const std::string& boot,
                    const std::function<void(const Record&)>& journal = nullptr);

}  // namespace sharedio
