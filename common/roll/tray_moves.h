// The steps of one tray. Whose turn it is, is decided in roll.cpp. A step says which claim the tray
// is to have, and `keep_claim` turns that into writes.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

struct TrayRound {
  const TrayFacts& tray;
  const TrayMemory& memory;
  const RollRound& round;
  std::optional<Claim> claim;  // The roll's live claim on it, from whichever command.

  bool holds(const NodeFacts& facts) const { return claim && claim->covers(facts.node->name); }
};

TrayRound begin_round(const TrayFacts& tray, const TrayMemory& memory, const RollRound& round);
// Somebody else has ended the claim that this command had on the tray.
bool is_withdrawn(const TrayRound& at);
// Adds the writes that store the move's claim and drain its nodes, or that give the tray back.
void keep_claim(const TrayRound& at, Move& move);

// Where a reservation would start, if one is of use.
std::optional<WallTime> reservation_start(const TrayFacts& tray, const TrayMemory& memory,
                                          const RollRules& rules, WallTime now);

// Still at work, with what it waits for.
Move waiting(const TrayFacts& tray, TrayState state);
// With neither a claim nor a reservation.
Move give_back(const TrayFacts& tray, TrayState state, std::string detail);
// Nothing if all its daemons answer. Else it stays in `state`, or in the end is skipped.
std::optional<Move> await_daemons(const TrayRound& at, TrayState state);
Move keep_reserved(const TrayRound& at, WallTime start);
// Drains it, and seals it and asks for the reboots once it is empty.
Move keep_draining(const TrayRound& at);
// From the seal to the verdict.
Move follow_reboot(const TrayRound& at);

}  // namespace sharedio
