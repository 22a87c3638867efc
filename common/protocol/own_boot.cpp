// Where Slurm, left alone, would make the wrong thing of this node's boot.
#include "common/core/drain.h"
#include "common/protocol/own_drain.h"

namespace sharedio {

// Slurm takes the drain off a node that returns from a reboot with nextstate=RESUME, and a job
// would land at once. So we end that reboot ourselves, before slurmd registers.
Changes keep_through_boot(const Facts& facts, const Memory& memory, const Record& wanted) {
  const Node& self = facts.self;
  const bool has_rebooted = self.reboot_issued && !memory.registered && !self.invalid &&
                            self.reason_time < facts.now.booted();
  const bool host_waits = memory.host_has_request && !memory.host_going_down && !memory.promise;
  if (!has_rebooted || self.next != NextState::resume || !(is_commands(wanted.cause) || host_waits))
    return {};
  Record record = on_top_of(self, wanted);
  if (!record.earlier.fail) record.earlier = {};
  record.cycled = true;
  return resume_under(self, record);
}

// A crash of the controller has lost that it sent the reboot which we had asked for, and it would
// send that again as soon as slurmd registers.
Changes withdraw_served_reboot(const Facts& facts, const Memory& memory,
                               const std::optional<Record>& own) {
  const Node& self = facts.self;
  const bool is_ours = own && own->cycled &&
                       (own->cause == Cause::roll || own->cause == Cause::link) &&
                       self.reboot_requested && self.next == NextState::none &&
                       was_held_in_reboot(self) && self.reason == format_record(*own);
  // With no restart since our record, a resume has ended our reboot, and this one is an admin's.
  const bool is_served = !memory.registered && self.reason_time < facts.now.booted() &&
                         self.reason_time < facts.settings.controller_started;
  return is_ours && is_served && !self.down && !self.invalid ? resume_under(self, *own) : Changes();
}

// The reset was ours, and is over. Only RESUME takes the flag off, and that needs a drain or a
// DOWN. It would also cancel a pending reboot.
Changes end_stale_reboot(const Facts& facts, const Memory& memory,
                         const std::optional<Record>& own) {
  const Node& self = facts.self;
  if (!memory.summoned || !memory.registered || !has_stale_reboot(self) || self.reboot_requested)
    return {};
  const Record record = own.value_or(on_top_of(self, released(self, {})));
  return own || self.down ? resume_under(self, record) : Changes{put_record(self, record)};
}

// Slurm takes a boot for a crash if it has not asked for it, or if a resume has made it forget.
Changes excuse_boot(const Facts& facts, Memory& memory, const std::optional<Record>& own) {
  const Node& self = facts.self;
  const bool is_noted =
      self.hold == boot_note && !self.allocated && !self.has_reboot() && !self.powering_up;
  if ((is_noted || is_resumed_in_outage(self)) && (self.down || !memory.registered))
    return {put_record(self, on_top_of(self, released(self, {})))};
  if (!memory.summoned || self.has_reboot() || self.powering_up) return {};
  // A command has put its record on that DOWN.
  if (own && own->earlier.down && own->earlier.reason == unexpected_reboot) {
    Record record = *own;
    record.earlier = {.drain = own->earlier.drain};
    record.cycled = true;
    return {put_record(self, record)};
  }
  // Slurm sets no reason where there is one. A DOWN without any has lost it in a wake-up.
  const bool shows_crash = is_down_for_absence(self) ||
                           (memory.registered && self.down && !self.reason.empty() &&
                            (self.reason_time < *memory.summoned || self.reason == "resumed"));
  if ((own && own->cycled) || !(shows_crash || (!memory.registered && !self.down))) {
    if (memory.registered) memory.summoned.reset();
    return {};
  }
  Record record = on_top_of(self, released(self, {.cycled = true}));
  // Slurm's reason may have replaced an admin's, which our note still has.
  if (!is_down_for_absence(self) || record.earlier.reason == self.reason) {
    if (is_down_for_absence(self)) record.earlier.reason.clear();
    record.earlier.down = false;
  }
  return self.allocated ? Changes() : Changes{put_record(self, record)};
}

}  // namespace sharedio
