// Which nodes are in a roll, and since when. Slurm keeps that for us, as a reservation that starts
// ten years on and so holds no job back. A node that leaves the ledger is cancelled. Without steps,
// one that has booted since has had its reboot, so nothing else of a roll has to outlive its
// command.
//
//   sharedio_roll-list_1798349000_n001@KEY@NAME@SHARES@REASON
//
// Its end moves on for as long as a command drives the roll.
#pragma once

#include "common/roll/rules.h"

namespace sharedio {

struct Ledger {
  WallTime began{};
  std::string key;  // This and all below are empty for a roll of 0.1.0.
  std::string name;
  Names shares;
  std::string reason;  // Its start.
  WallTime driven_until{};

  bool is_driven(WallTime now) const { return driven_until > now; }
  // "the roll fw", "the roll for 'kernel 6.12'"
  std::string title() const;
};

// Nothing for any other reservation.
std::optional<Ledger> ledger_in(const Reservation& reservation);
bool is_own_ledger(const Reservation& reservation, const RollRules& rules);

// Those of rolls without a name that are over, though no command has closed them: each node has
// rebooted or is out of order, none has our drain, and none has booted since `quiet_since`.
Names spent_ledgers(const SlurmView& view, WallTime quiet_since);

// Puts the nodes that are not yet in this roll into a new ledger, and deletes spent ones.
Changes enrol(const Names& nodes, const SlurmView& view, const RollRules& rules, WallTime now);

// Says that a command drives the ledger's roll until then.
Change drive_ledger(const Reservation& ledger, WallTime until);

// Takes the nodes out of these ledgers, and out of the reservations that trays of a roll share.
Changes strike_off(const Names& nodes, const std::vector<Reservation>& reservations, WallTime now);

// The reservations as they will be after these changes.
void foresee(std::vector<Reservation>& reservations, const Changes& changes);

}  // namespace sharedio
