// The parts of a request that its files share.
#pragma once

#include "common/protocol/round.h"

namespace sharedio {

// The request that the node's reason holds, from whichever boot.
std::optional<Record> stored_request(const Node& node);
bool is_from_this_boot(const Record& request, const Memory& memory);

// The drain that a client gets for its host's reboot.
Record host_reset_record(const std::string& host, const std::string& client);

// Sets the phase by what Slurm shows: a reboot that the gate announced, one found in the record, or
// one that an admin has changed or cancelled.
void follow_slurm(const Facts& facts, Memory& memory);

void end_request(Memory& memory);

// For a gate that hands a reboot back itself: the request to store, if there still is one. `tried`
// is that of its last attempt, since after a RESUME the node no longer shows what it was asked for.
std::optional<Record> request_to_hand_back(const Node& node, std::optional<Record> tried);

// The drain that Slurm sets when we refuse a job.
bool is_our_prolog_error(const Node& self, const Memory& memory);

// Whether a reservation can stand in for the drain. If so, `decision` is what keeps it up to date.
bool backfills(const Facts& facts, Memory& memory, Decision& decision);
const Reservation* own_reservation(const Facts& facts, const Memory& memory);

}  // namespace sharedio
