// The parts of `decide_hold`. In each, `own` is the record that is in force on this node.
#pragma once

#include "common/protocol/round.h"

namespace sharedio {

// drain_cause.cpp

void follow_old_outage(const Facts& facts, Memory& memory, const std::optional<Record>& own);
// Nothing if the node has no cause to be drained.
std::optional<Record> wanted_record(const Facts& facts, const Memory& memory,
                                    const std::optional<Record>& own);
// Our record, for a node that has to wait although its cause has gone.
Record while_settling(const Node& self, const Record& own);

// own_boot.cpp

Changes keep_through_boot(const Facts& facts, const Memory& memory, const Record& wanted);
Changes withdraw_served_reboot(const Facts& facts, const Memory& memory,
                               const std::optional<Record>& own);
Changes end_stale_reboot(const Facts& facts, const Memory& memory,
                         const std::optional<Record>& own);
Changes excuse_boot(const Facts& facts, Memory& memory, const std::optional<Record>& own);

}  // namespace sharedio
