// A tray's moves from its reboot to the verdict.
#include <fmt/core.h>

#include <algorithm>

#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

constexpr std::size_t max_cause = 300;

// The record, with what the node is to return to beneath it. A second call changes nothing.
Record with_outcome(Record record, const Node& node, const TrayRound& at) {
  const RollRules& rules = at.round.rules;
  if (record.next == NextState::down && ends_in_admins_down(record)) return record;
  Earlier& earlier = record.earlier;
  earlier.reason = without_reboot_marks(earlier.reason);
  // A drain that an admin has set since the roll began is news. It always has a reason.
  const auto& first = at.memory.first_drains;
  const bool is_old = earlier.drain &&
                      (!first || earlier.reason.empty() || earlier.reason == invalid_registration ||
                       (first->contains(node.name) && first->at(node.name) == earlier.reason));
  if (rules.next == NextState::resume && is_old && record.next != NextState::down) earlier = {};
  if (rules.next != NextState::down) return record;
  const std::string reason = !rules.reason.empty()
                                 ? rules.reason
                                 : fmt::format("sharedio: rebooted: {} is to stay DOWN", node.name);
  if (!earlier.drain && !earlier.fail) earlier.reason = reason;
  if (!(earlier.reason + "; ").starts_with(reason + "; ")) earlier.reason.insert(0, reason + "; ");
  record.next = NextState::down;
  return record;
}

// The verdict is one write, the claim's end. So each node's record has its outcome before that.
Move pass(const TrayRound& at) {
  const RollRules& rules = at.round.rules;
  const bool was_checking = at.memory.state == TrayState::checking;
  Move move = keep_closed(at, TrayState::checking, was_checking ? at.memory.detail : "");
  for (const auto& facts : at.tray.nodes) {
    if (!at.holds(facts) || facts.is_taken || facts.has_request()) continue;
    const Node& node = *facts.node;
    const Record shown = on_top_of(node, claimed_record(node, {at.claim.value()}).value());
    const Record record = with_outcome(shown, node, at);
    if (record != shown) move.changes.push_back(put_record(node, record));
  }
  if (!move.changes.empty()) return move;
  const bool is_served = at.tray.began || !rules.steps.empty();
  return give_back(is_served ? TrayState::returning : TrayState::cancelled, "");
}

// With steps, a node may be DOWN for a power cycle that Slurm did not expect.
std::string boot_fault(const TrayRound& at, const NodeFacts& facts) {
  const Node& node = *facts.node;
  if (facts.has_request() && facts.top->stage == Stage::failed) return facts.unfit;
  if (facts.is_back_invalid()) return node.name + " has come back INVAL";
  // Its reboot would end an admin's DOWN.
  if (node.down && facts.top && facts.top->earlier.down) return facts.unfit;
  const bool is_asked = at.round.rules.steps.empty() || at.memory.asked.contains(node.name);
  if (node.down && !facts.rebooted && is_asked) return node.name + " is not back from its reboot";
  return {};
}

// With ClientPolicy=power-off, a client's boot begins only after its host's.
bool boots_after_host(const TrayRound& at, const NodeFacts& facts) {
  const WallTime host_booted = at.tray.nodes.front().node->boot_time;
  return facts.top && (facts.top->off || facts.top->since >= host_booted) &&
         at.round.now < host_booted + at.round.rules.resume_timeout;
}

// After a resume or a crash of the controller, nothing shows that a node is shutting down.
bool may_be_on_its_way(const TrayRound& at, const NodeFacts& facts) {
  const auto asked = at.memory.asked.find(facts.node->name);
  return facts.boot_is_unknown() || (asked != at.memory.asked.end() &&
                                     at.round.now < asked->second + at.round.rules.resume_timeout);
}

}  // namespace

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

std::optional<Move> await_boots(const TrayRound& at, const Names& due) {
  const TrayMemory& memory = at.memory;
  Move move = keep_closed(at, TrayState::rebooting, "");
  bool waits = false;
  std::string fault = memory.refusal;
  for (const auto& facts : at.tray.nodes) {
    if (!at.holds(facts) || facts.is_taken) continue;
    const std::string& name = facts.node->name;
    const bool is_due = !facts.rebooted && contains(due, name);
    // Slurm ignores the reboot of a node that it takes for powered down, and the check needs it
    // too.
    if (facts.node->powered_down && memory.state == TrayState::failed && !is_due) {
      if (fault.empty()) fault = memory.detail;
    } else if (facts.node->powered_down) {
      move.detail = name + " to wake";
      move.to_wake.push_back(name);
    } else if (facts.reboots()) {
      waits = true;
      if (facts.has_request()) move.detail = facts.top->text;
    } else if (is_due && boots_after_host(at, facts)) {
      move.detail = name + " to boot";
    } else if (const std::string found = boot_fault(at, facts); !found.empty()) {
      if (fault.empty()) fault = found;
    } else if (is_due) {
      if (memory.state == TrayState::failed && fault.empty()) fault = memory.detail;
      if (may_be_on_its_way(at, facts)) move.detail = name + " to boot";
      if (!may_be_on_its_way(at, facts)) move.to_reboot.push_back(name);
    }
  }
  if (!fault.empty()) move.to_reboot.clear();
  if (waits) return move;
  if (!fault.empty()) return fail(at, fault);
  return move.detail.empty() && move.to_reboot.empty() ? std::nullopt : std::optional(move);
}

Move check(const TrayRound& at) {
  const auto& [tray, memory, round, claim, rival] = at;
  Names members;
  WallTime up_since = std::max(memory.steps.since, memory.steps.quiet_at);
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
                                  round.now - up_since, round.rules.link_wait_time);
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

Move follow_reboot(const TrayRound& at) {
  // Another command has taken the tray, or power saving has. It is checked by the next roll.
  if (const NodeFacts& host = at.tray.nodes.front(); host.is_taken) {
    if (!host.rebooted && at.claim.value().stage != ClaimStage::failed)
      return give_back(TrayState::skipped, host.unfit);
    return fail(at, at.memory.state == TrayState::failed ? at.memory.detail : host.unfit);
  }
  auto move = await_boots(at, at.tray.began ? at.tray.names : Names());
  return move ? std::move(*move) : check(at);
}

}  // namespace sharedio
