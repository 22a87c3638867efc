// A tray's steps from its reboot to the verdict.
#include <fmt/core.h>

#include <algorithm>

#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

// The link that the daemon waits for is stable by now. This is for a further port.
constexpr std::chrono::seconds rate_patience = 15s;

constexpr std::size_t max_cause = 300;

struct Fault {
  std::string text;
  bool final = true;
};

Move keep_closed(const TrayRound& at, TrayState state, std::string detail) {
  return {.state = state, .detail = std::move(detail), .claim = at.claim};
}

Move fail(const TrayRound& at, const std::string& cause) {
  Move move = keep_closed(at, TrayState::failed, cause);
  move.claim.value().stage = ClaimStage::failed;
  move.claim.value().text =
      "is held, its tray failed: " + printable(without_slurms_marks(cause), max_cause);
  return move;
}

Changes leave_down(const Node& node, Record record, const RollRules& rules) {
  std::string reason = !rules.reason.empty()
                           ? rules.reason
                           : fmt::format("sharedio: rebooted: {} is to stay DOWN", node.name);
  if (record.earlier.drain || record.earlier.fail) reason += "; " + record.earlier.reason;
  record.earlier.reason = reason;
  record.next = NextState::down;
  return undo_record(node, record);
}

// The tray's drains go to its daemons, or it is left DOWN.
Move pass(const TrayRound& at) {
  const RollRules& rules = at.round.rules;
  Move move{.state = at.tray.began ? TrayState::returning : TrayState::cancelled};
  for (const auto& facts : at.tray.nodes) {
    if (!at.holds(facts) || facts.is_taken || facts.has_request()) continue;
    const Node& node = *facts.node;
    Record record = on_top_of(node, {.cause = Cause::roll, .cycled = true});
    record.earlier.reason = without_reboot_marks(record.earlier.reason);
    if (rules.next == NextState::down) {
      append(move.changes, leave_down(node, record, rules));
      continue;
    }
    if (rules.next == NextState::resume && !record.earlier.fail) record.earlier = {};
    const auto text = node.name + " has rebooted, and returns once its link is good";
    // An admin's own reboot of the node may have asked for DOWN.
    const NextState next = record.next;
    record = released(record, text);
    record.next = next;
    move.changes.push_back(put_record(node, record));
  }
  return move;
}

std::optional<Fault> boot_fault(const NodeFacts& facts) {
  const Node& node = *facts.node;
  if (facts.has_request() && facts.top->stage == Stage::failed) return Fault{facts.unfit};
  if (facts.is_back_invalid()) return Fault{node.name + " has come back INVAL"};
  if (node.down && !facts.rebooted) return Fault{node.name + " is not back from its reboot"};
  return std::nullopt;
}

std::optional<Fault> link_fault(const std::string& name, double before, const LinkReport& report,
                                std::chrono::seconds up_for, const RollRules& rules) {
  const bool late = up_for >= rules.link_wait_time;
  if (report.silent_for) return Fault{fmt::format("the daemon of {} does not answer", name), late};
  if (before <= 0) return std::nullopt;
  if (!report.fault.empty()) return Fault{fmt::format("{}: {}", name, report.fault), late};
  if (report.gigabits >= before) return std::nullopt;
  return Fault{fmt::format("the links of {} run at {:g} Gb/s, and ran at {:g} before", name,
                           report.gigabits, before),
               late || up_for >= rate_patience};
}

Move check(const TrayRound& at) {
  const auto& [tray, memory, round, claim] = at;
  Names members;
  WallTime up_since{};
  for (const auto& facts : tray.nodes) {
    if (at.holds(facts) && !facts.is_taken) members.push_back(facts.node->name);
    up_since = std::max(up_since, facts.node->slurmd_start);
  }
  if (!std::ranges::all_of(members, [&](auto& name) { return at.round.links.contains(name); })) {
    Move move = keep_closed(at, TrayState::checking, "its links");
    move.to_ask = members;
    return move;
  }
  for (const auto& name : members) {
    const auto fault = link_fault(name, claim.value().rate_of(name), round.links.at(name),
                                  round.now - up_since, round.rules);
    if (fault && fault->final) return fail(at, fault->text);
    if (fault) return keep_closed(at, TrayState::checking, fault->text);
  }
  if (round.rules.has_check && !memory.check_error) {
    Move move = keep_closed(at, TrayState::checking, "CheckCommand");
    move.to_check = members;
    return move;
  }
  const std::string error = memory.check_error.value_or("");
  return error.empty() ? pass(at) : fail(at, error);
}

}  // namespace

Move follow_reboot(const TrayRound& at) {
  const auto& [tray, memory, round, claim] = at;
  // Another command has taken the tray, or power saving has. It is checked by the next roll.
  if (const NodeFacts& host = tray.nodes.front(); host.is_taken) {
    if (!host.rebooted && claim.value().stage != ClaimStage::failed)
      return give_back(tray, TrayState::skipped, host.unfit);
    return fail(at, memory.state == TrayState::failed ? memory.detail : host.unfit);
  }
  Move move = keep_closed(at, TrayState::rebooting, "");
  bool waits = false;
  std::optional<Fault> fault;
  if (!memory.refusal.empty()) fault = Fault{memory.refusal};
  for (const auto& facts : tray.nodes) {
    if (!at.holds(facts) || facts.is_taken) continue;
    const std::string& name = facts.node->name;
    if (facts.reboots()) {
      waits = true;
      if (facts.has_request()) move.detail = facts.top->text;
    } else if (auto found = boot_fault(facts)) {
      if (!fault) fault = std::move(found);
    } else if (!facts.rebooted && tray.began) {
      // After a resume or a crash of the controller, nothing shows that a node is shutting down.
      const auto asked = memory.asked.find(name);
      const bool is_awaited =
          facts.boot_is_unknown() ||
          (asked != memory.asked.end() && round.now < asked->second + round.rules.resume_timeout);
      if (memory.state == TrayState::failed && !fault) fault = Fault{memory.detail};
      if (is_awaited) move.detail = name + " to boot";
      if (!is_awaited) move.to_reboot.push_back(name);
    }
  }
  if (fault) move.to_reboot.clear();
  if (waits || (!fault && (!move.detail.empty() || !move.to_reboot.empty()))) return move;
  return fault ? fail(at, fault->text) : check(at);
}

}  // namespace sharedio
