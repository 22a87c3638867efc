// The moves of one tray. Whose turn it is, is decided in turns.cpp. A move says which claim the
// tray is to have, and `keep_claim` turns that into writes.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

struct TrayRound {
  const TrayFacts& tray;
  const TrayMemory& memory;
  const RollRound& round;
  std::optional<Claim> claim;  // The roll's live claim on it, from whichever command.
  std::optional<Claim> rival;  // That of another roll.

  bool holds(const NodeFacts& facts) const { return claim && claim->covers(facts.node->name); }
};

// hold_tray.cpp

TrayRound begin_round(const TrayFacts& tray, const TrayMemory& memory, const RollRound& round);
// Somebody else has ended the claim that this command had on the tray.
bool is_withdrawn(const TrayRound& at);
// Adds the writes that store the move's claim and drain its nodes, or that give the tray back.
void keep_claim(const TrayRound& at, Move& move);

// turns.cpp

// Makes the moves of the trays in `line`, which have their work before them. The others have
// theirs.
void give_turns(const std::vector<TrayRound>& rounds, std::vector<std::size_t> line,
                std::vector<Move>& moves);

// before_reboot.cpp

// Still at work, with what it waits for.
Move waiting(const TrayFacts& tray, TrayState state);
// With neither a claim nor a reservation.
inline Move give_back(TrayState state, std::string detail) {
  return {.state = state, .detail = std::move(detail)};
}
// Nothing if all its daemons answer. Else it stays in `state`, or in the end is skipped.
std::optional<Move> await_daemons(const TrayRound& at, TrayState state);
// Drains it. Once it is empty, this seals it, and begins its work.
Move keep_draining(const TrayRound& at);
std::string with_reason(const std::string& text, const RollRules& rules);

// after_reboot.cpp

Move keep_closed(const TrayRound& at, TrayState state, std::string detail);
Move fail(const TrayRound& at, const std::string& cause);
// Asks for the reboots of `due`. Nothing once they have booted, and no other reboot is under way.
std::optional<Move> await_boots(const TrayRound& at, const Names& due);
// The links and the site's check, and then the verdict.
Move check(const TrayRound& at);
// From the seal to the verdict, without steps.
Move follow_reboot(const TrayRound& at);

// follow_steps.cpp

// The same with steps. `at` has the claim that seals the tray, even if that is yet to be written.
Move follow_steps(const TrayRound& at);

}  // namespace sharedio
