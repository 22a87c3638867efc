// The one place that drains a node and gives it back, so that whatever was there survives.
#pragma once

#include <optional>

#include "common/core/hold.h"

namespace sharedio {

// The writes after which the node is drained for `wanted`. None if that is so already. Daemons and
// commands all come to the same result, so any of them may run this, be cut off, and run it again.
// A request stays on top, and its daemon shows any other cause afterwards.
Changes converge(const Node& node, const Record& wanted);

// What the strongest of these claims on the node wants. Nothing if none holds it.
std::optional<Record> claimed_record(const Node& node, const Claims& claims);

// The reverse: what a node's record tells of its claim on that node, once the claim itself is lost.
Claim claim_behind(const Node& node, const Record& record);

// Those of a service, a guard or a power-off.
Claims outages_of(Claims claims);

// No new job can land on the node, or it is one that we must not drain: a drain would requeue the
// job that a POWERING_UP node boots for.
bool is_held(const Node& node, const SlurmSettings& settings);

// The record that has the node's own daemon undo our drain, once its link is good.
Record released(Record record, const std::string& text);
Record released(const Node& node, Record record);

// For a roll or a request that is given up: without the next state that it was to end in.
Record without_next_state(Record record);

// UNDRAIN would strip its pending reboot of the ASAP or the reason. That reboot ends the drain.
bool is_drained_for_reboot(const Node& node);

// How a command takes its record off a node. The strongest of the remaining claims gets the drain.
// With none, the node's daemon undoes it once the link is good, or else we do at once.
Changes let_go(const Node& node, const Record& record, const Claims& claims, bool by_daemon);

// Slurm marks a node DOWN for a boot that it has not asked for. After these writes, the node's
// daemon undoes that.
Changes expect_boot(const Node& node, WallTime now);

// Each node's first write is then made only if the node is still as `view` has it.
Changes based_on(const SlurmView& view, Changes changes);

// --- The parts of `converge`, for a caller that has to change what lies beneath a record.

// `wanted`, carrying what it replaces: the node's own state, or what our present record carries.
Record on_top_of(const Node& node, Record wanted);
// Drains the node with the record as its reason. A node that was FAIL stays so. Slurm stores a
// Comment even if it refuses the state, so nothing else may write `shown`.
Change put_record(const Node& node, Record record);
// The same, unless the node shows it already.
Changes show_record(const Node& node, const Record& record);
bool is_down_by_us(const Node& node, const Record& record);
// Returns the node to the state that the record found it in.
Changes undo_record(const Node& node, const Record& record);
// The same, in the place of its daemon. A node that sleeps or is silent may be booting, as when its
// tray has just been pushed back in. So we leave a note, by which its daemon excuses that boot.
Changes undo_for_daemon(const Node& node, const Record& record);
// Only RESUME ends a DOWN or an issued reboot. The Comment keeps the record until it is put back.
Changes resume_under(const Node& node, const Record& record);
// Asks Slurm to reboot a node that we have drained. With no next state, the drain outlasts the
// boot.
Changes reboot_under(const Node& node, const Record& record, bool force = false);

// A daemon of 0.1.0 undoes our drain and leaves the note, which would make a later drain look ours.
Changes drop_old_note(const Node& node);

// The write that `clear_reason` comes to, on the node as it is at that moment. None if anyone has
// drained it since, whose reason must stay.
Changes clearing(const Node& node, const Change& change);

}  // namespace sharedio
