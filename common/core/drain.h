// Putting a record on a node and taking it off again, so that whatever was there survives.
#pragma once

#include <optional>

#include "common/core/record.h"

namespace sharedio {

// No new job can land on the node, or it is one that we must not drain: a drain would requeue the
// job that a POWERING_UP node boots for.
bool is_held(const Node& node, const SlurmSettings& settings);

// Slurm has set it DOWN by itself, for a boot that it did not expect or the silence before one.
bool is_down_for_absence(const Node& node);

// Its reason says why it is INVAL. From 24.11 at the latest, each registration writes that over any
// other. A text that we do not know counts as an admin's, whose drain is then kept.
bool shows_why_invalid(const Node& node);

// `wanted`, carrying what it replaces: the node's own state, or what our present record carries.
Record on_top_of(const Node& node, Record wanted);

// Drains the node with the record as its reason. A node that was FAIL stays so.
Change put_record(const std::string& node, const Record& record);

// The write that `clear_reason` comes to, on the node as it is at that moment. None if anyone has
// drained it since, whose reason must stay.
Changes clearing(const Node& node, const Change& change);

// Returns the node to the state that the record found it in.
Changes undo_record(const Node& node, const Record& record);

// `scontrol reboot reason=` replaces our record, and leaves our drain. This is the record to put
// back, given the one that the node showed before it had that reboot.
std::optional<Record> under_new_reboot(const Node& node, Record shown);

// The record that has the node's own daemon undo our drain, once its link is good.
Record released(Record record, const std::string& text);

// A drain that an admin's command ends, and that the node's daemon puts back until then.
inline bool is_outage(Cause cause) {
  return cause == Cause::service || cause == Cause::guard || cause == Cause::power;
}
// The outage that this record is, or stands on.
std::optional<Record> outage_in(const Record& record);
// What the node was before any record of ours, in a request that may stand on an outage.
Earlier beneath(const Record& request);
// Replaces that, and keeps the outage.
void set_beneath(Record& request, Earlier earlier);
// A reboot that waits goes ahead, and the outage is what the node returns to.
Record with_outage(Record request, Record outage);
// The node's record once the outage begins, and once the one that `present` holds ends.
Record begin_outage(const Node& node, const Record& outage);
Record end_outage(const std::string& node, Record present);

// The request that a reboot which Slurm has issued stands for.
Record request_from(const Node& node);

// Takes an issued reboot away from Slurm, which stops the ResumeTimeout clock, and stores it as the
// record.
Changes hand_back(const Node& node, const Record& request, const SlurmSettings& settings);

}  // namespace sharedio
