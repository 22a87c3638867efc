// A request as its node's record: what it takes over from Slurm's reboot, and from others' changes.
#pragma once

#include "common/core/drain.h"

namespace sharedio {

// The request that the node's record holds, from whichever boot.
std::optional<Record> stored_request(const Node& node);
// The one whose drain somebody has lifted.
std::optional<Record> lifted_request(const Node& node);
// A request has ended since the gate was called, and the node has no other. Each gate gives the
// request a name of its own, so that end counts whatever name it bears.
bool is_withdrawn_since(const Node& node, const Claims& claims, const SlurmSettings& settings,
                        WallTime called);
// A request's name starts with the time at which it was taken from Slurm.
std::string request_name(WallTime now, std::string_view taker);
std::optional<WallTime> taken_at(std::string_view name);
// ResumeTimeout was running, so it may be that which has opened the node. From 24.11 its mark
// stays.
bool shows_clock(const Node& node);
// Somebody else has taken the reboot of that call from Slurm, and an admin has resumed the node
// since.
bool is_resumed_since(const Node& node, const SlurmSettings& settings, WallTime called,
                      WallTime now);

// Whether the reboot that Slurm holds is the one that the record asked for. If Slurm has issued
// that one before, this is an admin's new request under the old reason.
bool repeats_request(const Node& node);

// The request that a reboot which Slurm holds stands for.
Record request_from(const Node& node);
// Brings our copy of a request up to date with the node. `stored` is Slurm's copy, if it has one.
void update_request(const Node& self, const std::optional<Record>& stored, Record& record);

// With ReturnToService=2 a timeout leaves no trace, and would pass for an admin's resume.
bool may_have_timed_out(const SlurmSettings& settings, WallTime gate_time, WallTime now);
// The gate has run, and Slurm may have forgotten the reboot since.
bool may_be_erased(const Node& node, const std::optional<Record>& stored,
                   const SlurmSettings& settings, WallTime gate_time, WallTime now);

// A crash of the controller can bring POWERING_UP back under a job that runs, which a drain kills.
bool may_run_job(const Node& node, const SlurmSettings& settings, WallTime gate_time);

// With power saving a timeout would mark a POWERING_UP node as off, so the gate that Slurm has
// called for it ends its power-up. Without, Slurm refuses that. Where Slurm only wakes the node,
// that is for sharedio-resume to do.
bool ends_power_up(const Node& node, const SlurmSettings& settings, bool on_controller);

// Takes an issued reboot away from Slurm, which stops the ResumeTimeout clock, and stores it as the
// record.
Changes hand_back(const Node& node, const Record& request, bool ends_power_up);

// The text of a request that a fault holds up.
std::string cannot_reboot(const std::string& node, const std::string& cause);

}  // namespace sharedio
