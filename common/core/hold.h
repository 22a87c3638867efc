// Whose drain a node has. Admins and Slurm write the reason too, so each update with which we drain
// a node also puts the record into its Comment:
//
//   [sio2 shown:host_reset,drain,was=bad+dimm]
//
// Slurm saves or loses both together. So `shown` on an open node means that somebody has lifted the
// drain, and never that a crash has lost it. If we lift it ourselves for a moment, the same update
// turns `shown` into `lifted`.
#pragma once

#include "common/core/record.h"

namespace sharedio {

// Slurm's reason for a node whose prolog has refused a job.
inline constexpr std::string_view prolog_error = "Prolog error";
// And for one whose boot it has not asked for.
inline constexpr std::string_view unexpected_reboot = "Node unexpectedly rebooted";
// And for one that it has not heard from for SlurmdTimeout.
inline constexpr std::string_view silent_node = "Not responding";
// Our words for Slurm's drain of an INVAL node, if Slurm wrote none since our reason was there.
inline constexpr std::string_view invalid_registration =
    "Invalid registration: see slurmctld's log";

// And for one that had no reason at `scontrol reboot`, with ASAP and without.
inline constexpr std::string_view reboot_asap = "Reboot ASAP";
inline constexpr std::string_view reboot_requested = "reboot requested";

// The Comment's word for this record, on the node as it is now.
std::string format_hold(const Node& node, const Record& record, bool shown = true);

// The record that is in force, with whatever others have put in its reason's place as what lies
// beneath it. Its text is empty unless the reason shows it.
std::optional<Record> record_of(const Node& node);

// Its text, or what little the Comment's copy tells.
std::string text_of(const Node& node, const Record& record);

// The record whose drain somebody else has lifted.
std::optional<Record> lifted_record(const Node& node);

// That happened while we had the node off or on its way back, and nobody has touched it since. What
// Slurm makes of its silence or its boot is then still our doing.
bool is_resumed_in_outage(const Node& node);

// The node had a reboot when we last drained it.
bool was_held_in_reboot(const Node& node);

// It is none of ours, and more than Slurm's words for a plain reboot.
bool is_admins_reason(std::string_view marked);

// Slurm has drained it by itself, since it is INVAL or has refused a job.
bool has_slurms_drain(const Node& node);

// Other than for a reboot that is under way.
inline bool is_set_down(const Node& node) { return node.down && !node.reboot_issued; }

// Slurm still shows a reboot as issued, but no longer waits for it, so the flag never goes. That
// follows `state=idle` in a reboot, or a restart of slurmctld that gives the node a job.
bool has_stale_reboot(const Node& node);

// Slurm has set it DOWN by itself, for a boot that it did not expect or the silence before one.
bool is_down_for_absence(const Node& node);

}  // namespace sharedio
