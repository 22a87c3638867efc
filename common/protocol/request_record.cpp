#include "common/protocol/request_record.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace sharedio {
namespace {

// Also where a later record has taken Slurm's mark in.
bool has_timed_out(const Node& node) {
  const auto own = record_of(node);
  return reboot_timed_out(node) ||
         (node.down && !node.reboot_issued && own && own->earlier.reason.ends_with("timed out"));
}

}  // namespace

std::optional<Record> stored_request(const Node& node) {
  auto record = record_of(node);
  if (!record || record->cause != Cause::request) return std::nullopt;
  record->earlier.reason = without_reboot_marks(record->earlier.reason);
  return record;
}

std::optional<Record> lifted_request(const Node& node) {
  const auto record = lifted_record(node);
  return record && record->cause == Cause::request ? record : std::nullopt;
}

bool is_withdrawn_since(const Node& node, const Claims& claims, const SlurmSettings& settings,
                        WallTime called) {
  return !node.boot_awaited() && !stored_request(node) &&
         std::ranges::any_of(claims, [&](const Claim& claim) {
           // After that long, the timeout of the gate's own reboot may have passed for a resume.
           const bool is_sure =
               settings.return_to_service != 2 || claim.at < called + settings.resume_timeout;
           return is_requests_end(claim) && claim.at > called && is_sure;
         });
}

std::string request_name(WallTime now, std::string_view taker) {
  return fmt::format("{:08x}{:04x}", now.time_since_epoch().count(), stable_hash(taker) & 0xffff);
}

std::optional<WallTime> taken_at(std::string_view name) {
  if (name.size() != request_name({}, "").size()) return std::nullopt;
  std::uint32_t seconds = 0;
  std::from_chars(name.data(), name.data() + 8, seconds, 16);
  return WallTime(std::chrono::seconds(seconds));
}

bool shows_clock(const Node& node) {
  return was_held_in_reboot(node) || node.reason.ends_with("reboot timed out");
}

bool is_resumed_since(const Node& node, const SlurmSettings& settings, WallTime called,
                      WallTime now) {
  const auto lifted = lifted_request(node);
  if (!lifted || node.down || node.has_reboot() || node.powering_up) return false;
  const auto taken = taken_at(lifted->claim);
  // In the second of the call, it may have been taken just before.
  const bool had_clock = lifted->cycled || shows_clock(node) || taken == called;
  return taken >= called && !(had_clock && may_have_timed_out(settings, called, now));
}

bool repeats_request(const Node& node) {
  // The mark of the reboot that is under way does not count.
  const auto record =
      parse_record(node.reboot_issued ? without_reboot_marks(node.reason) : node.reason);
  if (!record || record->stage != Stage::asked) return false;
  // From 23.02 an admin's next reboot leaves the reason as ours has left it. Ours can be issued
  // after the node's return too, if a crash has brought it back. Slurm alone would then repeat it.
  const auto taken = taken_at(record->claim);
  const bool follows_return =
      taken && *taken < node.boot_time && node.slurmd_start <= node.reason_time;
  return !follows_return && !contains(record->earlier.reason, "reboot issued") &&
         node.has_reboot() && (node.next == NextState::none || record->claim.empty());
}

Record request_from(const Node& node) {
  Record request{.cause = Cause::request,
                 .earlier = {.reason = node.reason,
                             .drain = node.drain && !node.asap_drain,
                             .fail = node.fail},
                 .next = node.next};
  Earlier& earlier = request.earlier;
  if (const auto own = record_of(node)) {
    // A command of 0.1.0 has only its record, which must outlast the reboot.
    if (const auto old = command_in(*own); old && old->claim.empty())
      return {.cause = Cause::request, .earlier = {.reason = format_record(*old), .drain = true}};
    earlier = own->earlier;
    earlier.down = false;
    request.off = own->off;
    if (repeats_request(node)) request.next = own->next;
    // What counts of an earlier request is what its reboot would have left, unless it is cancelled.
    if (own->cause == Cause::request && own->next != NextState::none &&
        !is_ended(node.claims, own->claim))
      earlier.drain = false;
  }
  earlier.reason = without_reboot_marks(earlier.reason);
  // `scontrol reconfigure` loses the next state of a pending reboot, but not this reason.
  if (earlier.reason == reboot_asap) {
    earlier.drain = false;
    if (request.next == NextState::none) request.next = NextState::resume;
  }
  const bool stale = parse_record(earlier.reason) && !earlier.drain && !earlier.fail;
  const bool slurms_own = earlier.reason == reboot_asap || earlier.reason == reboot_requested;
  if (stale || (slurms_own && request.next != NextState::down)) earlier.reason.clear();
  return request;
}

void update_request(const Node& self, const std::optional<Record>& stored, Record& record) {
  const bool ends_down = record.next == NextState::down;
  if (stored) {
    record.earlier = stored->earlier;
    record.next = stored->next;
    if (stored->job == 0) record.job = 0;
  } else if (self.drained()) {
    // An admin has drained the node, unless this is the drain that the request has found there.
    const Earlier found = request_from(self).earlier;
    const bool ends_with_reboot = self.next != NextState::none && !record_of(self) &&
                                  (self.reboot_requested || self.reason.ends_with("reboot issued"));
    // "resumed" is our own word, under the drain for a job that the host has refused.
    const bool has_new_reason =
        found.reason != record.earlier.reason && !found.reason.empty() && found.reason != "resumed";
    // 22.05 erases the reason of a node that it wakes.
    const bool is_news = self.reason.empty() ? !record.earlier.drain : has_new_reason;
    if ((found.drain || found.fail) && !ends_with_reboot && is_news &&
        !(record.earlier.drain && has_slurms_drain(self))) {
      record.earlier = found;
      record.next = NextState::none;
    }
  }
  // A second request joins the first. Its reason replaces the first's, as it does in a record.
  if (const auto reason = !stored && self.has_reboot() ? request_from(self).earlier.reason : "";
      !reason.empty() && reason != "resumed" && !has_slurms_drain(self) && !command_in(record))
    record.earlier.reason = reason;
  // DOWN is the outcome that must not be missed.
  if ((ends_down || (self.has_reboot() && self.next == NextState::down)) && !command_in(record))
    record.next = NextState::down;
  const bool we_asked = stored && stored->stage == Stage::asked;
  if (!we_asked && (self.reboot_requested || (self.reboot_issued && !self.powering_up)))
    record.job = 0;
}

bool may_have_timed_out(const SlurmSettings& settings, WallTime gate_time, WallTime now) {
  // A crash of the controller may have brought back the clock of an earlier reboot.
  return settings.return_to_service == 2 &&
         (now >= gate_time + settings.resume_timeout || settings.controller_started >= gate_time);
}

bool may_be_erased(const Node& node, const std::optional<Record>& stored,
                   const SlurmSettings& settings, WallTime gate_time, WallTime now) {
  // An admin's reason may have replaced Slurm's mark of the timeout.
  const bool may_be_timeout = may_have_timed_out(settings, gate_time, now) ||
                              (node.down && now >= gate_time + settings.resume_timeout);
  return has_timed_out(node) ||
         (!node.boot_awaited() && !stored &&
          (settings.controller_started >= gate_time || (!node.reboot_requested && may_be_timeout)));
}

bool may_run_job(const Node& node, const SlurmSettings& settings, WallTime gate_time) {
  return node.wakes_for_job() && settings.controller_started >= gate_time;
}

bool ends_power_up(const Node& node, const SlurmSettings& settings, bool on_controller) {
  return settings.power_saving && (on_controller || node.reboot_issued);
}

Changes hand_back(const Node& node, const Record& request, bool ends_power_up) {
  // Nothing but RESUME clears REBOOT_ISSUED. It also marks the node as not responding until slurmd
  // has registered again, which keeps jobs off it until the drain that follows.
  const bool resumes = (node.reboot_issued || has_timed_out(node)) && !node.invalid;
  // From 26.05 a POWERING_UP node is also REBOOT_ISSUED, and RESUME is refused until it is drained.
  Changes changes = node.powering_up || !resumes ? show_record(node, request) : Changes();
  if (node.powering_up && ends_power_up)
    changes.push_back({.kind = Change::Kind::end_power_up, .node = node.name});
  if (resumes) append(changes, resume_under(node, request));
  return changes;
}

std::string cannot_reboot(const std::string& node, const std::string& cause) {
  return "failed: " + node + " cannot reboot: " + cause;
}

}  // namespace sharedio
