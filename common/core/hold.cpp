#include "common/core/hold.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace sharedio {
namespace {

struct Hold {
  Record record;
  bool shown = true;
  // What the node had when this was written. A new reason may have come with a new one of these.
  bool had_reboot = false;
  bool was_down = false;
};

// That has taken any drain off, and a reboot that was pending may have been issued since.
bool is_timed_out(const Node& node) {
  return reboot_timed_out(node) ||
         (node.down && node.reason.ends_with("reboot timed out : reboot issued"));
}

std::optional<Hold> parse_hold(std::string_view word) {
  if (word.empty()) return std::nullopt;
  const auto fields = split(word.substr(word.find(':') + 1), ',');
  const auto record = record_from(fields);
  if (!record) return std::nullopt;
  Hold hold{.record = *record, .shown = word.starts_with("shown:")};
  for (const auto field : fields) {
    if (field.starts_with("was=")) hold.record.earlier.reason = unescaped(field.substr(4));
    hold.had_reboot = hold.had_reboot || field == "had_reboot";
    hold.was_down = hold.was_down || field == "was_down";
  }
  return hold;
}

// From 24.11 at the latest, each registration of an INVAL node writes why over any other reason.
bool shows_why_invalid(const Node& node) {
  static constexpr std::array beginnings{"Low RealMemory",
                                         "Low TmpDisk",
                                         "Low socket",
                                         "Low CPUs",
                                         "gres/",
                                         "CoreSpec ",
                                         "Could not unpack ",
                                         "RestrictedCoresPerGPU",
                                         "Reported active features"};
  return std::ranges::any_of(
      beginnings, [&](const char* beginning) { return node.reason.starts_with(beginning); });
}

// Another's reason is a drain of theirs, unless it came with a reboot or a DOWN.
Record under_other_reason(const Node& node, Hold hold) {
  Record& record = hold.record;
  Earlier& earlier = record.earlier;
  const std::string reason = without_reboot_marks(node.reason);
  const bool is_new_reboot = !hold.had_reboot && (node.reboot_requested || reason != node.reason);
  // Slurm erases the reason of a sleeping node that registers, and 22.05 that of any that it wakes.
  if (node.reason.empty()) return record;
  if (reason.empty()) {
    // Slurm replaces a whole reason that has its mark already.
    earlier.reason = with_reboot_marks(without_reboot_marks(earlier.reason), node.reason);
    return record;
  }
  if (reason == "resumed") return record;  // Our own word, written late.
  // Slurm erases the reason of a node that boots while it counts as powered down.
  if (is_down_for_absence(node)) return record;
  // Slurm has drained it for a cause of its own, just after we had lifted the drain of a node that
  // an admin wants out.
  const bool stays_out = earlier.drain || record.next == NextState::down;
  if (!hold.shown && stays_out && has_slurms_drain(node)) return record;
  earlier.reason = node.reason;
  if (is_new_reboot && (hold.shown || node.asap_drain)) return record;
  // Taking a reboot back lifts an admin's DOWN, which the request then owes.
  const bool owes_down =
      earlier.down && record.cause == Cause::request && record.next == NextState::down;
  earlier.down = owes_down || (is_set_down(node) && !reboot_timed_out(node));
  // The reboot of a request would end a DOWN, which therefore counts as a drain.
  if (earlier.down && !hold.was_down && hold.shown && record.cause != Cause::request) return record;
  earlier.drain = node.drain || (hold.shown && is_timed_out(node)) || (earlier.drain && !node.fail);
  earlier.fail = node.fail;
  // A drain that came after a request must outlast its reboot.
  if (record.next == NextState::resume && !shows_why_invalid(node)) record.next = NextState::none;
  return record;
}

std::optional<Record> from_comment(const Node& node) {
  auto hold = parse_hold(node.hold);
  if (!hold) return std::nullopt;
  const bool is_out = node.drained() || is_timed_out(node);
  if (!hold->shown && !is_out) {
    if (is_set_down(node) && !is_down_for_absence(node) && !parse_record(node.reason)) {
      hold->record.earlier.reason = node.reason;
      hold->record.earlier.down = true;
    } else if (node.has_reboot() && is_admins_reason(node.reason)) {
      hold->record.earlier.reason = node.reason;
    }
    return hold->record;
  }
  // A daemon of 0.1.0 has given the earlier drain back.
  const Record& record = hold->record;
  if (record.cause != Cause::request && hold->shown &&
      (record.earlier.drain || record.earlier.fail) &&
      without_reboot_marks(record.earlier.reason) == without_reboot_marks(node.reason) &&
      !node.down)
    return std::nullopt;
  // ASAP drains only a node that is open, and gives a reason only to one that has none.
  const bool is_new_asap = node.asap_drain && node.has_reboot() &&
                           (!hold->had_reboot || without_reboot_marks(node.reason) == reboot_asap);
  // So does a prolog that fails.
  const bool was_open = is_new_asap || node.reason == prolog_error;
  if (!is_out || (hold->shown && was_open)) return std::nullopt;
  return under_other_reason(node, std::move(*hold));
}

}  // namespace

std::string format_hold(const Node& node, const Record& record, bool shown) {
  Record kept = record;
  // Only the reason says that we have asked for a reboot, since `scontrol reboot` sets no Comment.
  if (kept.stage == Stage::asked) kept.stage = Stage::waiting;
  Names fields = fields_of(kept);
  if (node.has_reboot()) fields.emplace_back("had_reboot");
  if (is_set_down(node)) fields.emplace_back("was_down");
  if (!record.earlier.reason.empty()) fields.push_back("was=" + escaped(record.earlier.reason));
  return fmt::format("{}:{}", shown ? "shown" : "lifted", join(fields, ","));
}

std::optional<Record> record_of(const Node& node) {
  // A reboot's end or timeout erases the drain, but leaves the node DOWN with a mark on our text.
  // An UNDRAIN leaves a DOWN that lay beneath, whose reason only our record has.
  auto record = parse_record(node.reason);
  const bool left_down =
      is_timed_out(node) ||
      (record && is_set_down(node) && (!node.reason.ends_with(']') || record->earlier.down));
  // From 24.11 Slurm can leave the text on a node that was resumed.
  if (!record || !(node.drained() || left_down)) return from_comment(node);
  // A reboot with a next state has erased the earlier drain along with ours.
  if (!node.drained() && !is_timed_out(node)) record->earlier.drain = false;
  return record;
}

std::string text_of(const Node& node, const Record& record) {
  return record.text.empty() ? fmt::format("{}: {} is claimed", headline_of(record), node.name)
                             : record.text;
}

std::optional<Record> lifted_record(const Node& node) {
  const auto hold = parse_hold(node.hold);
  return hold && !record_of(node) ? std::optional(hold->record) : std::nullopt;
}

bool is_resumed_in_outage(const Node& node) {
  const auto lifted = lifted_record(node);
  if (!lifted || !lifted->cycled || lifted->cause == Cause::request) return false;
  if (node.drained() || node.has_reboot() || node.powering_up || node.allocated) return false;
  // From 24.11 our text may outlast the resume, and Slurm sets no reason where there is one.
  const bool has_our_text = node.reason.ends_with(']') && parse_record(node.reason);
  return !node.down || is_down_for_absence(node) || has_our_text;
}

bool was_held_in_reboot(const Node& node) {
  return parse_hold(node.hold).value_or(Hold()).had_reboot;
}

bool is_admins_reason(std::string_view marked) {
  const std::string reason = without_reboot_marks(marked);
  return !reason.empty() && reason != reboot_requested && reason != "resumed" &&
         !parse_record(reason);
}

bool has_slurms_drain(const Node& node) {
  return shows_why_invalid(node) || without_reboot_marks(node.reason) == prolog_error;
}

bool has_stale_reboot(const Node& node) {
  return node.reboot_issued && !node.powering_up && !node.invalid &&
         (!node.down || node.reason == unexpected_reboot);
}

bool is_down_for_absence(const Node& node) {
  return node.down && (node.reason == unexpected_reboot || node.reason == silent_node);
}

}  // namespace sharedio
