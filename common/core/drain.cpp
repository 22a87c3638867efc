#include "common/core/drain.h"

#include <algorithm>
#include <array>

namespace sharedio {
namespace {

using Kind = Change::Kind;

bool returns_by_itself(const Node& node, const SlurmSettings& settings) {
  return node.reboot_issued || node.reboot_requested || settings.return_to_service == 2 ||
         (settings.return_to_service == 1 && node.reason == "Not responding");
}

// What Slurm alone would show on a node that went DOWN behind our reason.
std::string reason_for_down(const Node& node) {
  return node.not_responding ? "Not responding" : "Node unexpectedly rebooted";
}

}  // namespace

bool is_held(const Node& node, const SlurmSettings& settings) {
  return node.drained() || node.future || node.powering_up ||
         (node.down && !returns_by_itself(node, settings));
}

bool is_down_for_absence(const Node& node) {
  return node.down &&
         (node.reason == "Node unexpectedly rebooted" || node.reason == "Not responding");
}

bool shows_why_invalid(const Node& node) {
  static constexpr std::array beginnings{"Low ",
                                         "gres/",
                                         "CoreSpec ",
                                         "Could not unpack ",
                                         "Failed to ",
                                         "Reported active features",
                                         "RestrictedCoresPerGPU",
                                         "Invalid registration"};
  return node.invalid && std::ranges::any_of(beginnings, [&](const char* beginning) {
           return node.reason.starts_with(beginning);
         });
}

Record on_top_of(const Node& node, Record wanted) {
  if (const auto present = record_of(node)) {
    wanted.earlier = present->earlier;
    wanted.off = present->off;
    wanted.cycled = wanted.cycled || present->cycled;
    // A reboot with a next state has erased the earlier drain along with ours.
    if (!node.drained() && !reboot_timed_out(node)) wanted.earlier.drain = false;
    return wanted;
  }
  const bool rebooting = node.reboot_requested || node.reboot_issued;
  const bool reason_counts =
      (node.drained() || node.down || rebooting) && !parse_record(node.reason);
  const bool drain_ends = node.asap_drain || (node.reboot_issued && node.next != NextState::none);
  wanted.earlier = {.reason = reason_counts ? node.reason : "",
                    .drain = node.drain && !drain_ends,
                    .fail = node.fail,
                    .down = node.down && !rebooting};
  return wanted;
}

Change put_record(const std::string& node, const Record& record) {
  return {.kind = record.earlier.fail ? Kind::fail : Kind::drain,
          .node = node,
          .reason = format_record(record)};
}

Changes undo_record(const Node& node, const Record& record) {
  const Earlier& earlier = record.earlier;
  const auto change = [&](Kind kind, std::string reason) {
    return Change{.kind = kind, .node = node.name, .reason = std::move(reason)};
  };
  // Slurm has no way to clear a reason, and from 24.11 it may keep the last one.
  std::string reason = !earlier.reason.empty() ? earlier.reason
                       : node.invalid          ? "Invalid registration: see slurmctld's log"
                       : node.down             ? reason_for_down(node)
                                               : "resumed";
  // With Slurm's marks after it, the next reboot would erase the record.
  if (const auto inner = parse_record(reason)) reason = format_record(*inner);
  if (node.invalid)
    return {change(record.next == NextState::down ? Kind::down : Kind::set_reason, reason)};
  if (record.next == NextState::down) {
    // The record stays until the last write, so that one which is cut off is repeated.
    return {change(Kind::down, node.reason), change(Kind::undrain, reason)};
  }
  // RESUME would also cancel a pending reboot, and undo the DOWN that a reboot was asked to end in.
  const bool down_is_ours = node.down && record.cycled && !earlier.down && !node.reboot_requested &&
                            !node.reboot_issued && !earlier.reason.ends_with("reboot complete");
  Changes changes;
  if (down_is_ours) changes.push_back(change(Kind::resume, "resumed"));
  if (earlier.drain || earlier.fail) {
    changes.push_back(change(earlier.fail ? Kind::fail : Kind::drain, reason));
  } else if (!down_is_ours) {
    changes.push_back(change(node.drain ? Kind::undrain : Kind::set_reason, reason));
  }
  return changes;
}

Changes clearing(const Node& node, const Change& change) {
  return node.reason == change.reason && !node.drained() ? undo_record(node, {}) : Changes();
}

std::optional<Record> under_new_reboot(const Node& node, Record shown) {
  // A reboot with a next state ends the drain by itself.
  const bool keeps_drain =
      (node.reboot_requested || node.reboot_issued) && node.next == NextState::none;
  if (!keeps_drain || !node.drained() || parse_record(node.reason)) return std::nullopt;
  shown.earlier.reason = node.reason;
  return shown;
}

Record released(Record record, const std::string& text) {
  return {.cause = Cause::released,
          .text = "returning: " + text,
          .earlier = std::move(record.earlier),
          .off = record.off,
          .cycled = record.cycled};
}

std::optional<Record> outage_in(const Record& record) {
  for (auto layer = std::optional(record); layer; layer = parse_record(layer->earlier.reason)) {
    if (is_outage(layer->cause)) return layer;
  }
  return std::nullopt;
}

Earlier beneath(const Record& request) { return outage_in(request).value_or(request).earlier; }

void set_beneath(Record& request, Earlier earlier) {
  const auto outage = outage_in(request);
  request.earlier = std::move(earlier);
  if (outage && !outage_in(request)) request = with_outage(request, *outage);
}

Record with_outage(Record request, Record outage) {
  outage.earlier = beneath(request);
  request.earlier = {.reason = format_record(outage), .drain = true};
  request.next = NextState::none;
  return request;
}

Record begin_outage(const Node& node, const Record& outage) {
  const auto own = record_of(node);
  return own && own->cause == Cause::request ? with_outage(*own, outage) : on_top_of(node, outage);
}

Record end_outage(const std::string& node, Record present) {
  present.earlier = beneath(present);
  if (present.cause == Cause::request) return present;
  return released(std::move(present), node + " returns once its link is good");
}

Record request_from(const Node& node) {
  Record request{.cause = Cause::request,
                 .earlier = {.reason = without_reboot_marks(node.reason),
                             .drain = node.drain && !node.asap_drain,
                             .fail = node.fail},
                 .next = node.next};
  Earlier& earlier = request.earlier;
  // `scontrol reconfigure` loses the next state of a pending reboot, but not this reason.
  if (earlier.reason == "Reboot ASAP") {
    earlier.drain = false;
    if (request.next == NextState::none) request.next = NextState::resume;
  }
  // An outage may have begun on top of the drain that ASAP set.
  earlier.drain = earlier.drain || (node.drain && outage_in(request));
  const bool stale = parse_record(earlier.reason) && !earlier.drain && !earlier.fail;
  const bool slurms_own = earlier.reason == "Reboot ASAP" || earlier.reason == "reboot requested";
  if (stale || (slurms_own && request.next != NextState::down)) earlier.reason.clear();
  // Only its own command ends a service.
  if (outage_in(request)) request.next = NextState::none;
  return request;
}

Changes hand_back(const Node& node, const Record& request, const SlurmSettings& settings) {
  const Change store = put_record(node.name, request);
  Changes changes;
  if (node.powering_up) {
    // From 26.05 such a node is also REBOOT_ISSUED, and RESUME is refused until it is drained.
    changes.push_back(store);
    // With power saving a timeout would mark the running node as off. Without, Slurm refuses this.
    if (settings.power_saving) {
      changes.push_back({.kind = Kind::end_power_up, .node = node.name});
    }
    if (!node.reboot_issued) return changes;
  }
  // Nothing but RESUME clears REBOOT_ISSUED. It also marks the node as not responding until slurmd
  // has registered again, which keeps jobs off it until the drain that follows.
  if ((node.reboot_issued || reboot_timed_out(node)) && !node.invalid) {
    changes.push_back({.kind = Kind::resume, .node = node.name});
  }
  changes.push_back(store);
  return changes;
}

}  // namespace sharedio
