// The steps of one tray. Whose turn it is, is decided in roll.cpp.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

// Where a reservation would start, if one is of use.
std::optional<WallTime> reservation_start(const TrayFacts& tray, const TrayMemory& memory,
                                          const RollRules& rules, WallTime now);

// Still at work, with what it waits for.
Move waiting(const TrayFacts& tray, TrayState state);
// Undoes the drains and the reservation of a tray that has not begun to reboot.
Move give_back(const TrayFacts& tray, const RollRound& round, TrayState state, std::string detail);
// Nothing if all its daemons answer. Else it stays in `state`, or in the end is skipped.
std::optional<Move> await_daemons(const TrayFacts& tray, const RollRound& round, TrayState state);
Move keep_reserved(const TrayFacts& tray, const RollRound& round, WallTime start);
// Drains it, and asks for the reboots once it is empty.
Move keep_draining(const TrayFacts& tray, const RollRound& round);

// From the reboot to the verdict.
Move follow_reboot(const TrayFacts& tray, const TrayMemory& memory, const RollRound& round);

// The tray's drains go to its daemons, or it is left DOWN.
Move pass(const TrayFacts& tray, const RollRules& rules);

// Nothing if every node still has the record that it was rebooted with.
std::optional<Move> restore_records(const TrayFacts& tray, const TrayMemory& memory,
                                    const RollRound& round);
// Adds the write that seals the tray from its reboot until it has passed, or that ends the seal.
void keep_seal(const TrayFacts& tray, const RollRound& round, Move& move);

Change reboot_node(const NodeFacts& node, const RollRound& round);
// Whether the record is to be written again, so that it does not lapse.
bool needs_renewal(const NodeFacts& node, const RollRound& round);

}  // namespace sharedio
