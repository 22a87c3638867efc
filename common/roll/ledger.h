// Which nodes are in a roll, and since when. Slurm keeps that for us, as a reservation that starts
// ten years on and so holds no job back. A node that has booted since has had its reboot, and a
// node that leaves the ledger is cancelled. Nothing else of a roll has to outlive its command.
#pragma once

#include "common/core/slurm_facts.h"

namespace sharedio {

WallTime ledger_began(const Reservation& ledger);

// The ledgers that are over, though no command has closed them: each node has rebooted or is out of
// order, none has our drain, and none has booted since `quiet_since`.
Names spent_ledgers(const SlurmView& view, WallTime quiet_since);

// Puts the nodes that are in no roll yet into a new ledger, and deletes spent ones.
Changes enrol(const Names& nodes, const SlurmView& view, WallTime now);

// Takes the nodes out of their ledgers.
Changes strike_off(const Names& nodes, const std::vector<Reservation>& reservations);

// The reservations as they will be after these changes.
void foresee(std::vector<Reservation>& reservations, const Changes& changes);

}  // namespace sharedio
