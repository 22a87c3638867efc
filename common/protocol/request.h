// The parts of a request that its files share.
#pragma once

#include "common/protocol/request_record.h"
#include "common/protocol/round.h"

namespace sharedio {

bool is_from_this_boot(const Record& request, const Facts& facts, const Memory& memory);

// The drain that a client gets for its host's reboot.
Record host_reset_record(const std::string& host, const std::string& client);

// Sets the phase by what Slurm shows: a reboot that the gate announced, one found in the record, or
// one that an admin has changed or cancelled.
void follow_slurm(const Facts& facts, Memory& memory);

// The claim for this host's reboot. It counts as ended until it is first sealed.
Claim own_claim(const Memory& memory);
// On a host: whether its current boot has served this claim.
bool is_earlier_reboot(const Claim& claim, const Memory& memory, Now now);
Names switched_off(const Claim& claim, const Rules& rules);

// An id that no other seal or request has.
std::string new_name(const Facts& facts, const Memory& memory, std::string_view what);
void end_request(Memory& memory, WallTime now);

// The drain that Slurm sets when we refuse a job.
inline constexpr std::string_view prolog_error = "Prolog error";
bool is_our_prolog_error(const Node& self, const Memory& memory);

// Whether the undoing of our record sets the node DOWN, for which its jobs must be read.
bool is_to_go_down(const Node& self);

// Whether a reservation can stand in for the drain. If so, `decision` is what keeps it up to date.
bool backfills(const Facts& facts, Memory& memory, Decision& decision);
const Reservation* own_reservation(const Facts& facts, const Memory& memory);

}  // namespace sharedio
