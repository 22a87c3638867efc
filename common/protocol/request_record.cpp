#include "common/protocol/request_record.h"

#include "common/core/drain.h"

namespace sharedio {
namespace {

// The reboot will end the drain. An admin's drain of a rebooting node lacks Slurm's mark.
bool is_drained_for_reboot(const Node& self) {
  return self.next != NextState::none &&
         (self.reboot_requested || self.reason.ends_with("reboot issued"));
}

}  // namespace

std::optional<Record> stored_request(const Node& node) {
  auto record = record_of(node);
  if (!record || record->cause != Cause::request) return std::nullopt;
  record->earlier.reason = without_reboot_marks(record->earlier.reason);
  return record;
}

bool was_issued(const Record& record) {
  return contains(record.earlier.reason, "reboot issued") ||
         contains(beneath(record).reason, "reboot issued");
}

bool repeats_request(const Node& node) {
  // The mark of the reboot that is under way does not count.
  const auto record =
      parse_record(node.reboot_issued ? without_reboot_marks(node.reason) : node.reason);
  return record && record->stage == Stage::asked && !was_issued(*record) &&
         (node.reboot_requested || node.reboot_issued);
}

void spare_drain(Record& record) {
  if (record.next == NextState::resume) record.next = NextState::none;
}

void adopt_admins_drain(const Node& self, Record& record) {
  set_beneath(record, {.reason = without_reboot_marks(self.reason),
                       .drain = true,
                       .fail = self.fail,
                       .down = self.down && !self.reboot_issued});
  spare_drain(record);
}

void adopt_reason(const std::string& reason, Record& record) {
  Earlier earlier = beneath(record);
  earlier.reason = reason;
  set_beneath(record, std::move(earlier));
}

void join_request(const Node& self, Record& record) {
  if (!self.reboot_requested && !self.reboot_issued && !reboot_timed_out(self)) return;
  const auto stored = stored_request(self);
  const bool we_asked = stored && stored->stage == Stage::asked;
  if (!we_asked && (self.reboot_requested || (self.reboot_issued && !self.powering_up)))
    record.job = 0;
  if (self.next == NextState::down && !outage_in(record)) record.next = NextState::down;
}

void notice_changes(const Node& self, const std::optional<Record>& stored, Record& record) {
  const auto own = record_of(self);
  // A record that shows nothing beneath it may have found the node just after our own RESUME.
  const auto or_known = [&](const Earlier& found) {
    return found != Earlier{} ? found : beneath(record);
  };
  if (stored) {
    record.earlier = or_known(stored->earlier);
    if (stored->job == 0) record.job = 0;
    if (record.next != NextState::down || outage_in(record)) record.next = stored->next;
  } else if (own && is_outage(own->cause)) {
    record.earlier = or_known(own->earlier);
    record = with_outage(record, *own);
  } else if (own && own->cause == Cause::released) {
    if (own->earlier.drain && !beneath(record).drain) spare_drain(record);
    record.earlier = or_known(own->earlier);
  } else if (!own && self.drained() && !is_drained_for_reboot(self)) {
    const std::string found = request_from(self).earlier.reason;
    // "resumed" is our own word, under the drain for a job that the host has refused.
    if (!found.empty() && found != beneath(record).reason && found != "resumed")
      adopt_admins_drain(self, record);
  }
  join_request(self, record);
}

bool may_have_timed_out(const SlurmSettings& settings, WallTime gate_time, WallTime now) {
  // A crash of the controller may have brought back the clock of an earlier reboot.
  return settings.return_to_service == 2 &&
         (now >= gate_time + settings.resume_timeout || settings.controller_started >= gate_time);
}

bool may_be_erased(const Node& node, const SlurmSettings& settings, WallTime gate_time,
                   WallTime now) {
  // A service that began after the timeout has taken Slurm's mark into its record.
  const auto own = record_of(node);
  const bool hidden = node.down && own && own->earlier.reason.ends_with("reboot timed out");
  return !node.reboot_requested && !node.boot_awaited() && !stored_request(node) &&
         (hidden || settings.controller_started >= gate_time ||
          may_have_timed_out(settings, gate_time, now));
}

std::optional<Record> request_to_hand_back(const Node& node, const SlurmSettings& settings,
                                           WallTime gate_time, WallTime now,
                                           std::optional<Record> tried) {
  const auto stored = stored_request(node);
  const bool erased = !tried && may_be_erased(node, settings, gate_time, now);
  if (node.boot_awaited() || reboot_timed_out(node) || erased) {
    Record request = stored.value_or(request_from(node));
    join_request(node, request);
    return request;
  }
  if (!tried || stored) return std::nullopt;
  notice_changes(node, stored, *tried);
  return tried;
}

std::string cannot_reboot(const std::string& node, const std::string& cause) {
  return "failed: " + node + " cannot reboot: " + cause;
}

}  // namespace sharedio
