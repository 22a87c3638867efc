#include "common/core/drain.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/core/node_index.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

bool returns_by_itself(const Node& node, const SlurmSettings& settings) {
  return node.has_reboot() || settings.return_to_service == 2 ||
         (settings.return_to_service == 1 && node.reason == silent_node);
}

// Slurm has no way to clear a reason, and from 24.11 it may keep the last one.
std::string reason_to_give_back(const Node& node, const Earlier& earlier) {
  // With Slurm's marks after it, the next reboot would erase a record of 0.1.0.
  if (const auto inner = parse_record(earlier.reason)) return format_record(*inner);
  if (!earlier.reason.empty()) return earlier.reason;
  if (node.invalid) return std::string(invalid_registration);
  if (!node.down) return "resumed";
  return std::string(node.not_responding ? silent_node : unexpected_reboot);
}

// Of two power-offs, the one that has happened says more.
std::pair<int, bool> strength_of(const Claim& claim) {
  // A flash or a power-off that has failed must not be hidden by the repair that it is a step of.
  if (claim.stage == ClaimStage::failed && claim.kind != ClaimKind::roll)
    return {6, claim.kind == ClaimKind::guard};
  constexpr std::array by_kind{0, 2, 4, 3, 1, 5};
  return {by_kind.at(static_cast<std::size_t>(claim.kind)), claim.left};
}

Record record_for(const Claim& claim, const std::string& node) {
  const bool is_roll = claim.kind == ClaimKind::roll;
  Record record{.cause = cause_of(claim.kind),
                .stage = claim.stage == ClaimStage::failed ? Stage::failed
                         : is_roll && claim.sealed()       ? Stage::resetting
                                                           : Stage::waiting,
                .cycled = !is_roll || claim.sealed(),
                .claim = claim.id,
                .until = claim.until};
  const double rate = claim.rate_of(node);
  record.text = fmt::format("{}: {}{} {}", headline_of(record), node,
                            rate > 0 ? fmt::format(" (was {:g} Gb/s)", rate) : "",
                            claim.text.empty() ? "is claimed" : claim.text);
  return record;
}

// Whether a DOWN beneath this record would be our doing, and not one that an admin wants.
bool owns_down(const Record& record) {
  return record.cycled && record.next != NextState::down && !record.earlier.down &&
         !ends_in_admins_down(record);
}

}  // namespace

Changes converge(const Node& node, const Record& wanted) {
  const auto own = record_of(node);
  // The timeout of a power-up would erase an admin's drain that our record does not carry yet.
  const bool is_replaced = own && own->text.empty() && node.drained();
  if (node.wakes_for_job() || (node.powering_up && !is_commands(wanted.cause) && !is_replaced))
    return {};
  if (own && own->cause == Cause::request)
    return node.drained() ? Changes() : Changes{put_record(node, *own)};
  // The time of a rebooting node's reason tells `sharedio wait` how long it has.
  if (node.reboot_issued && node.drained() && own && !own->text.empty() &&
      own->claim == wanted.claim && own->stage == wanted.stage) {
    return {};
  }
  return show_record(node, on_top_of(node, wanted));
}

std::optional<Record> claimed_record(const Node& node, const Claims& claims) {
  const Claim* strongest = nullptr;
  for (const auto& claim : claims) {
    if (claim.kind == ClaimKind::reboot || !claim.holds(node.name)) continue;
    if (strongest == nullptr || strength_of(claim) > strength_of(*strongest)) strongest = &claim;
  }
  if (strongest == nullptr) return std::nullopt;
  Record record = record_for(*strongest, node.name);
  // `sharedio power` says of each node how it stands.
  const auto own = strongest->kind == ClaimKind::power ? record_of(node) : std::nullopt;
  if (own && own->claim == record.claim && !own->text.empty())
    std::tie(record.stage, record.text) = std::tie(own->stage, own->text);
  return record;
}

Claim claim_behind(const Node& node, const Record& record) {
  constexpr std::string_view rate_start = "(was ";
  constexpr std::string_view rate_end = " Gb/s)";
  std::string_view text = record.text;
  const auto skip_past = [&](std::string_view words) {
    const auto at = text.find(words);
    const auto skipped = text.substr(0, at);
    text.remove_prefix(at == std::string_view::npos ? text.size() : at + words.size());
    return skipped;
  };
  skip_past(node.name + " ");
  double rate = 0;
  if (text.starts_with(rate_start))
    rate = parse_number<double>(skip_past(rate_end).substr(rate_start.size())).value_or(0);
  return {.id = record.claim,
          .stage = record.stage == Stage::failed      ? ClaimStage::failed
                   : record.stage == Stage::resetting ? ClaimStage::sealed
                                                      : ClaimStage::waiting,
          .rates = {rate},
          .text = std::string(trim(text))};
}

Claims outages_of(Claims claims) {
  std::erase_if(claims, [](const Claim& claim) { return !is_outage(cause_of(claim.kind)); });
  return claims;
}

bool is_held(const Node& node, const SlurmSettings& settings) {
  return node.drained() || node.future || node.powering_up ||
         (node.down && !returns_by_itself(node, settings));
}

Record released(Record record, const std::string& text) {
  return {.cause = Cause::released,
          .text = "returning: " + text,
          .earlier = std::move(record.earlier),
          .off = record.off,
          .cycled = record.cycled};
}

Record released(const Node& node, Record record) {
  const char* condition = node.invalid ? "it is no longer INVAL" : "its link is good";
  return released(std::move(record), fmt::format("{} returns once {}", node.name, condition));
}

Record without_next_state(Record record) {
  if (!ends_in_admins_down(record)) record.next = NextState::none;
  return record;
}

bool is_drained_for_reboot(const Node& node) {
  return node.drain && node.reboot_requested && node.next != NextState::none;
}

Changes let_go(const Node& node, const Record& record, const Claims& claims, bool by_daemon) {
  if (auto wanted = claimed_record(node, claims)) {
    wanted->earlier = record.earlier;
    wanted->off = record.off;
    wanted->cycled = wanted->cycled || record.cycled;
    wanted->next = record.next;
    wanted->since = record.since;
    return show_record(node, *wanted);
  }
  if (!by_daemon && (node.powered_down || !is_drained_for_reboot(node)))
    return undo_for_daemon(node, record);
  Record left = released(node, record);
  if (record.cause == Cause::released) left.text = record.text;
  left.next = record.next;
  left.since = record.since;
  left.forget = record.forget;
  return {put_record(node, left)};
}

Changes expect_boot(const Node& node, WallTime now) {
  const auto own = record_of(node);
  const bool is_others =
      own ? own->cause == Cause::request : node.down && !is_resumed_in_outage(node);
  if (node.allocated || node.boot_awaited() || is_others) return {};
  Record record = own.value_or(released(node, {}));
  record.since = now;
  record.cycled = true;
  return converge(node, record);
}

Changes based_on(const SlurmView& view, Changes changes) {
  NodeIndex unwritten = changes.empty() ? NodeIndex() : index_nodes(view);
  for (auto& change : changes) {
    const auto node = unwritten.find(change.node);
    if (node == unwritten.end() || !change.claims.empty() || change.ports) continue;
    if (change.hold || change.kind == Kind::down || change.kind == Kind::cancel_reboot)
      change.basis = state_of(*node->second);
    unwritten.erase(node);
  }
  return changes;
}

Record on_top_of(const Node& node, Record wanted) {
  if (const auto present = record_of(node)) {
    wanted.earlier = is_commands(wanted.cause) ? beneath(*present) : present->earlier;
    wanted.off = present->off;
    if (present->cause != Cause::request) wanted.since = std::max(wanted.since, present->since);
    wanted.cycled = wanted.cycled || present->cycled;
    // A reboot has happened, and we owe the node its DOWN.
    // A roll's next reboot would end the one that Slurm has given it.
    const bool is_given = wanted.cause == Cause::roll && node.down && !node.has_reboot() &&
                          !present->earlier.down && ends_in_admins_down(*present);
    if ((present->next == NextState::down || is_given) && present->cause != Cause::request)
      wanted.next = NextState::down;
    return wanted;
  }
  const bool is_our_boot = is_resumed_in_outage(node) ||
                           (node.hold == boot_note && (!node.down || is_down_for_absence(node)));
  wanted.cycled = wanted.cycled || is_our_boot;
  if (is_our_boot && node.down) {
    wanted.earlier = {.drain = node.drain, .fail = node.fail};
    return wanted;
  }
  const bool reason_counts =
      (node.drained() || node.down || node.has_reboot()) && !parse_record(node.reason);
  const bool drain_ends = node.asap_drain || (node.reboot_issued && node.next != NextState::none);
  wanted.earlier = {.reason = reason_counts ? node.reason : "",
                    .drain = node.drain && !drain_ends,
                    .fail = node.fail,
                    .down = node.down && !node.has_reboot()};
  return wanted;
}

Change put_record(const Node& node, Record record) {
  record.text = text_of(node, record);
  return {.kind = record.earlier.fail ? Kind::fail : Kind::drain,
          .node = node.name,
          .reason = format_record(record),
          .hold = format_hold(node, record)};
}

Changes show_record(const Node& node, const Record& record) {
  Change change = put_record(node, record);
  const bool is_shown = node.drained() && node.reason == change.reason && node.hold == change.hold;
  return is_shown ? Changes() : Changes{std::move(change)};
}

// RESUME would also cancel a pending reboot.
bool is_down_by_us(const Node& node, const Record& record) {
  return node.down && !node.has_reboot() && owns_down(record);
}

Changes undo_record(const Node& node, const Record& record) {
  const Earlier& earlier = record.earlier;
  const std::string reason = reason_to_give_back(node, earlier);
  const auto last = [&](Kind kind, const std::string& text) {
    return Change{.kind = kind, .node = node.name, .reason = text, .hold = ""};
  };
  const bool ends_down = record.next == NextState::down;
  if (node.invalid) return {last(ends_down ? Kind::down : Kind::set_reason, reason)};
  const bool keeps_drain = earlier.drain || earlier.fail;
  const Change drain_again = last(earlier.fail ? Kind::fail : Kind::drain, reason);
  if (ends_down) {
    // The record stays until the last write, so that one which is cut off is repeated.
    return {{.kind = Kind::down, .node = node.name, .reason = node.reason},
            keeps_drain ? drain_again : last(Kind::undrain, reason)};
  }
  const bool down_is_ours = is_down_by_us(node, record);
  if (!keeps_drain && down_is_ours) return {last(Kind::resume, "resumed")};
  if (!keeps_drain) return {last(node.drain ? Kind::undrain : Kind::set_reason, reason)};
  if (!down_is_ours) return {drain_again};
  return {resume_under(node, record).front(), drain_again};
}

Changes undo_for_daemon(const Node& node, const Record& record) {
  Changes changes = undo_record(node, record);
  if (node.may_be_off() && owns_down(record)) changes.back().hold = boot_note;
  return changes;
}

Changes resume_under(const Node& node, const Record& record) {
  const Node resumed{.name = node.name};
  const Change drain = put_record(resumed, record);
  // From 24.11 a reason may outlast the resume, and Slurm drains a node or sets it DOWN under it.
  return {{.kind = Kind::resume,
           .node = node.name,
           .reason = drain.reason,
           .hold = format_hold(resumed, record, false)},
          drain};
}

Changes reboot_under(const Node& node, const Record& record, bool force) {
  Node asked = node;
  asked.reboot_requested = true;
  Record before = record;
  if (before.stage == Stage::asked) before.stage = Stage::waiting;
  return {
      put_record(asked, before),
      {.kind = Kind::reboot, .node = node.name, .reason = format_record(record), .force = force}};
}

Changes drop_old_note(const Node& node) {
  const auto lifted = lifted_record(node);
  if (!lifted || lifted->cause == Cause::request || parse_record(node.reason)) return {};
  return {{.kind = Kind::clear_reason, .node = node.name, .reason = node.reason}};
}

Changes clearing(const Node& node, const Change& change) {
  if (node.reason != change.reason || record_of(node)) return {};
  // The note stays for now: if the node is drained just before this, it says whose drain that is.
  if (parse_record(node.reason))
    return {{.kind = Kind::set_reason, .node = node.name, .reason = reason_to_give_back(node, {})}};
  return {{.kind = Kind::drop_hold, .node = node.name, .hold = ""}};
}

}  // namespace sharedio
