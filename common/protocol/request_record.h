// What a request's record must carry, as others change the node under it.
#pragma once

#include "common/core/record.h"

namespace sharedio {

// The request that the node's reason holds, from whichever boot.
std::optional<Record> stored_request(const Node& node);
// Whether Slurm has marked the record with "reboot issued".
bool was_issued(const Record& record);
// Whether the reboot that Slurm holds is the one that the record asked for. If Slurm has issued
// that one before, this is an admin's new request under the old reason.
bool repeats_request(const Node& node);

// A drain that came after the request must outlast the reboot, and nextstate=RESUME would end it.
void spare_drain(Record& record);
// An admin has drained the waiting host, or set it DOWN, over our record. Both are to be kept.
void adopt_admins_drain(const Node& self, Record& record);
// A second request has put its reason over our record.
void adopt_reason(const std::string& reason, Record& record);
// A second request joins the first, and DOWN is the outcome that must not be missed.
void join_request(const Node& self, Record& record);
// Until our record is stored, others may change what it has to carry: an admin, `sharedio service`,
// or a gate that took us for dead.
void notice_changes(const Node& self, const std::optional<Record>& stored, Record& record);

// With ReturnToService=2 a timeout leaves no trace, and would pass for an admin's resume.
bool may_have_timed_out(const SlurmSettings& settings, WallTime gate_time, WallTime now);
// The gate has run, and Slurm may have forgotten the reboot since.
bool may_be_erased(const Node& node, const SlurmSettings& settings, WallTime gate_time,
                   WallTime now);

// For a gate that hands a reboot back itself: the request to store, if there still is one. `tried`
// is that of its last attempt, since after a RESUME the node no longer shows what it was asked for.
std::optional<Record> request_to_hand_back(const Node& node, const SlurmSettings& settings,
                                           WallTime gate_time, WallTime now,
                                           std::optional<Record> tried);

// The text of a request that a fault holds up.
std::string cannot_reboot(const std::string& node, const std::string& cause);

}  // namespace sharedio
