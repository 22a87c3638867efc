// Slurm erases the reason of a node that registers while it counts as powered down. The daemon
// notes that reason at every reading, and gives it back.
#include "common/core/drain.h"
#include "common/protocol/round.h"

namespace sharedio {
namespace {

// Also beneath a record that a command has put there since.
bool lacks_reason(const Node& self) {
  const auto shown = parse_record(self.reason);
  const Earlier found =
      shown ? shown->earlier : Earlier{self.reason, self.drain, self.fail, self.down};
  return (found.drain || found.fail || found.down) &&
         (found.reason.empty() || found.reason == unexpected_reboot);
}

}  // namespace

void note_reason(const Node& self, Memory& memory) {
  if (lacks_reason(self)) return;
  const bool is_at_risk =
      self.powered_down && (self.drained() || self.down) && !parse_record(self.reason);
  memory.reason_asleep = is_at_risk ? self.reason : "";
  memory.down_asleep = is_at_risk && self.down;
}

Decision restore_reason(const Facts& facts, const Memory& memory) {
  const Node& self = facts.self;
  const auto own = record_of(self);
  if (memory.reason_asleep.empty() || !lacks_reason(self) || self.allocated ||
      (own && own->earlier.reason.starts_with(memory.reason_asleep)))
    return std::nullopt;
  Node known = self;
  known.reason = memory.reason_asleep;
  known.down = memory.down_asleep;
  Record record = record_of(known).value_or(on_top_of(known, released(self, {})));
  if (own && !own->text.empty()) {
    record = *own;
    record.earlier.reason = known.reason;
  }
  record.cycled = record.cycled || memory.summoned;
  return Write{{put_record(self, record)}};
}

}  // namespace sharedio
