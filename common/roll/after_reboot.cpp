// A tray's steps from its reboot to the verdict.
#include <fmt/core.h>

#include <algorithm>

#include "common/core/drain.h"
#include "common/roll/roll_record.h"
#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

// The link that the daemon waits for is stable by now. This is for a further port.
constexpr std::chrono::seconds rate_patience = 15s;

struct Fault {
  std::string text;
  bool final = true;
};

Move keep_closed(const TrayFacts& tray, const RollRound& round, TrayState state,
                 std::string detail) {
  Move move{.state = state, .detail = std::move(detail)};
  for (const auto& facts : tray.nodes) {
    if (!needs_renewal(facts, round) || reboot_timed_out(*facts.node)) continue;
    Record record = *facts.roll;
    record.until = round.now + round.rules.lease;
    move.changes.push_back(put_record(facts.node->name, record));
  }
  return move;
}

Move fail(const TrayFacts& tray, const std::string& cause) {
  Move move{.state = TrayState::failed, .detail = cause};
  for (const auto& facts : tray.nodes) {
    if (!facts.roll || facts.has_request()) continue;
    const Node& node = *facts.node;
    Record record = *facts.roll;
    record.stage = Stage::failed;
    record.until = {};
    record.text = text_with_rate("failed: " + node.name, earlier_rate(record),
                                 "is held, its tray failed: " + without_slurms_marks(cause));
    const Change change = put_record(node.name, record);
    if (!node.drained() || node.reason != change.reason) move.changes.push_back(change);
  }
  return move;
}

Changes leave_down(const Node& node, const Record& record, const RollRules& rules) {
  const Earlier& earlier = record.earlier;
  const bool keeps_drain = earlier.drain || earlier.fail;
  std::string reason = !rules.reason.empty()
                           ? rules.reason
                           : fmt::format("sharedio: rebooted: {} is to stay DOWN", node.name);
  if (keeps_drain) reason += "; " + earlier.reason;
  Changes changes{{.kind = Kind::down, .node = node.name, .reason = reason}};
  if (!keeps_drain) changes.push_back({.kind = Kind::undrain, .node = node.name, .reason = reason});
  return changes;
}

std::optional<Fault> boot_fault(const TrayFacts& tray) {
  for (const auto& facts : tray.nodes) {
    if (!facts.roll) continue;
    const Node& node = *facts.node;
    if (facts.has_request() && facts.top->stage == Stage::failed) return Fault{facts.top->text};
    if (facts.is_back_invalid()) return Fault{node.name + " has come back INVAL"};
    if (node.down && !facts.rebooted) return Fault{node.name + " is not back from its reboot"};
  }
  return std::nullopt;
}

std::optional<Fault> link_fault(const NodeFacts& facts, const LinkReport& report,
                                std::chrono::seconds up_for, const RollRules& rules) {
  const std::string& name = facts.node->name;
  const double before = earlier_rate(*facts.roll);
  const bool late = up_for >= rules.link_wait_time;
  if (report.silent_for) return Fault{fmt::format("the daemon of {} does not answer", name), late};
  if (before <= 0) return std::nullopt;
  if (!report.fault.empty()) return Fault{fmt::format("{}: {}", name, report.fault), late};
  if (report.gigabits >= before) return std::nullopt;
  return Fault{fmt::format("the links of {} run at {:g} Gb/s, and ran at {:g} before", name,
                           report.gigabits, before),
               late || up_for >= rate_patience};
}

Move check(const TrayFacts& tray, const TrayMemory& memory, const RollRound& round) {
  Names members;
  WallTime up_since{};
  for (const auto& facts : tray.nodes) {
    if (facts.roll) members.push_back(facts.node->name);
    up_since = std::max(up_since, facts.node->slurmd_start);
  }
  if (!std::ranges::all_of(members, [&](auto& name) { return round.links.contains(name); })) {
    Move move = keep_closed(tray, round, TrayState::checking, "its links");
    move.to_ask = members;
    return move;
  }
  for (const auto& facts : tray.nodes) {
    if (!facts.roll) continue;
    const auto fault =
        link_fault(facts, round.links.at(facts.node->name), round.now - up_since, round.rules);
    if (fault && fault->final) return fail(tray, fault->text);
    if (fault) return keep_closed(tray, round, TrayState::checking, fault->text);
  }
  if (round.rules.has_check && !memory.check_error) {
    Move move = keep_closed(tray, round, TrayState::checking, "CheckCommand");
    move.to_check = members;
    return move;
  }
  const std::string error = memory.check_error.value_or("");
  return error.empty() ? pass(tray, round.rules) : fail(tray, error);
}

}  // namespace

Move pass(const TrayFacts& tray, const RollRules& rules) {
  Move move{.state = TrayState::returning};
  for (const auto& facts : tray.nodes) {
    if (!facts.roll || facts.has_request()) continue;
    const Node& node = *facts.node;
    Record record = *facts.roll;
    if (record.next == NextState::down) {
      std::ranges::copy(leave_down(node, record, rules), std::back_inserter(move.changes));
      continue;
    }
    if (record.next == NextState::resume && !record.earlier.fail) record.earlier = {};
    const auto text = node.name + " has rebooted, and returns once its link is good";
    move.changes.push_back(put_record(node.name, released(record, text)));
  }
  return move;
}

Move follow_reboot(const TrayFacts& tray, const TrayMemory& memory, const RollRound& round) {
  // Slurm took the reboot of one node and not yet of the other.
  Move rest{.state = TrayState::rebooting};
  for (const auto& facts : tray.nodes) {
    const bool behind = facts.roll && facts.roll->stage == Stage::waiting && !facts.reboots();
    if (behind && facts.unfit.empty() && tray.empty() && memory.refusal.empty()) {
      rest.changes.push_back(reboot_node(facts, round));
    }
  }
  if (!rest.changes.empty()) return rest;

  for (const auto& facts : tray.nodes) {
    if (!facts.roll || !facts.reboots()) continue;
    return keep_closed(tray, round, TrayState::rebooting,
                       facts.has_request() ? facts.top->text : "");
  }
  if (!memory.refusal.empty()) return fail(tray, memory.refusal);
  if (const auto fault = boot_fault(tray)) return fail(tray, fault->text);
  // After a resume or a crash of the controller, nothing shows that a node is shutting down.
  const auto is_due = [](const NodeFacts& facts) { return facts.roll && !facts.rebooted; };
  if (const auto due = std::ranges::find_if(tray.nodes, is_due);
      tray.began && due != tray.nodes.end() &&
      round.now < memory.asked + round.rules.resume_timeout) {
    return keep_closed(tray, round, TrayState::rebooting, due->node->name + " to boot");
  }
  return check(tray, memory, round);
}

}  // namespace sharedio
