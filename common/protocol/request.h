// The parts of a request that its files share.
#pragma once

#include "common/protocol/request_record.h"
#include "common/protocol/round.h"

namespace sharedio {

bool is_from_this_boot(const Record& request, const Facts& facts, const Memory& memory);

// The drain that a client gets for its host's reboot.
Record host_reset_record(const std::string& host, const std::string& client);

// The only way in which the phase changes. With Phase::none the request ends.
void enter(Memory& memory, Phase phase, Now now);
Phase phase_of(Stage stage);
// So that neither a crash of the controller nor a gate that is still at work brings it back.
void note_end(Memory& memory, const std::string& id, WallTime now);

// Sets the phase by what Slurm shows: a reboot that the gate announced, one found in the record, or
// one that an admin has changed or cancelled.
void follow_slurm(const Facts& facts, Memory& memory);
// Its parts, which return the next phase. From the gate to the reset only an admin ends a request.
// If it is gone in any other way, `follow_request` has it written again.
Phase take_from_gate(const Facts& facts, Memory& memory);
Phase follow_request(const Facts& facts, Memory& memory);
Phase follow_as_gate(const Facts& facts, Memory& memory);
// For a gate on the controller: the seal of another one, which may still be at work. Or null.
const Claim* rival_gate(const Facts& facts, const Memory& memory);
// For the same: power saving has sealed the host, and may switch it off or leave it after all.
bool awaits_power_saving(const Facts& facts, const Memory& memory);

// The claim for this host's reboot. It counts as ended until it is first sealed.
Claim own_claim(const Memory& memory);
// On a host: whether its current boot has served this claim.
bool is_earlier_reboot(const Claim& claim, const Memory& memory, Now now);

// An id that no other seal or request has.
std::string new_name(const Facts& facts, const Memory& memory, std::string_view what);

// Slurm has drained the node for a job that we have refused.
bool is_our_prolog_error(const Node& self, const Memory& memory);

// Whether the undoing of our record sets the node DOWN, for which its jobs must be read.
bool is_to_go_down(const Node& self);

// Whether a reservation can stand in for the drain. If so, `decision` is what keeps it up to date.
bool backfills(const Facts& facts, Memory& memory, Decision& decision);
// Once it cannot, the record takes the request over, with what admins have done to the host since.
void leave_reservation(const Facts& facts, Memory& memory);

// For a node that runs while Slurm takes it for powered down. Slurm wakes no drained node by
// itself.
Decision wake_up(const Facts& facts, Memory& memory);
const Reservation* own_reservation(const Facts& facts, const Memory& memory);

}  // namespace sharedio
