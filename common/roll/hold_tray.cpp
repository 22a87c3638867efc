// Keeps a tray out from its reboot until it has passed. Its drains alone cannot: a resume, a second
// reboot with a next state and a crash of the controller each erase them. So the tray is sealed
// meanwhile, and the command puts back the records that it remembers.
#include <algorithm>

#include "common/core/drain.h"
#include "common/roll/roll_record.h"
#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

bool awaits_verdict(TrayState state) {
  return state == TrayState::rebooting || state == TrayState::checking;
}

// Unlike that of a tray on its way, this seal does not lapse.
bool marks_failure(const Claim& claim) {
  return claim.kind == ClaimKind::roll && claim.sealed() && claim.until == WallTime{};
}

std::optional<Record> lost_record(const TrayFacts& tray, const NodeFacts& facts,
                                  const TrayMemory& memory, const RollRound& round) {
  const std::string& name = facts.node->name;
  const bool has_failed = std::ranges::any_of(tray.nodes.front().node->claims, marks_failure);
  const auto known = memory.records.find(name);
  if (known != memory.records.end() && !has_failed) {
    Record record = known->second;
    record.until = round.now + round.rules.lease;
    return record;
  }
  if (!has_failed || !facts.rebooted) return std::nullopt;
  return Record{.cause = Cause::roll,
                .text = "failed: " + name + " is held until its tray passes the check",
                .stage = Stage::failed,
                .next = round.rules.next,
                .cycled = true};
}

// A drain or a DOWN that is neither ours, nor what Slurm made of a reboot or of a job that we
// refused.
bool is_an_admins(const Earlier& found) {
  const std::string& reason = found.reason;
  const bool is_slurms = reason == "Prolog error" || reason == "Node unexpectedly rebooted" ||
                         reason == "resumed" || reason.ends_with("reboot issued");
  return (found.drain || found.fail || found.down) && !is_slurms;
}

}  // namespace

void remember(const TrayFacts& tray, const Move& move, WallTime now, TrayMemory& memory) {
  const bool had_record =
      std::ranges::any_of(tray.nodes, [](auto& node) { return node.roll.has_value(); });
  if (move.state == TrayState::returning && had_record) memory.passed = now;
  if (move.state == TrayState::rebooting) memory.check_error.reset();
  memory.state = move.state;
  memory.detail = move.detail;
  if (move.state == TrayState::failed) return;  // Slurm may never get that verdict.
  if (!awaits_verdict(move.state)) return memory.records.clear();

  for (const auto& facts : tray.nodes) {
    if (facts.roll && facts.roll->stage == Stage::resetting)
      memory.records[facts.node->name] = *facts.roll;
  }
  for (const auto& change : move.changes) {
    if (change.kind != Change::Kind::reboot) continue;
    memory.records[change.node] = parse_record(change.reason).value();
    memory.asked = now;
  }
}

std::optional<Move> restore_records(const TrayFacts& tray, const TrayMemory& memory,
                                    const RollRound& round) {
  if (!tray.began) return std::nullopt;
  std::optional<Move> move;
  for (const auto& facts : tray.nodes) {
    const Node& node = *facts.node;
    const bool is_shown = facts.roll && facts.roll->stage != Stage::waiting;
    const bool is_out = facts.top && outage_in(*facts.top);
    auto record = is_shown || is_out ? std::nullopt : lost_record(tray, facts, memory, round);
    if (!record) continue;
    if (!move) move = {.state = TrayState::rebooting};
    if (facts.reboots()) continue;
    const Earlier found = on_top_of(node, {}).earlier;
    if (is_an_admins(found)) record->earlier = found;
    move->changes.push_back(put_record(node.name, *record));
  }
  return move;
}

void keep_seal(const TrayFacts& tray, const RollRound& round, Move& move) {
  if (tray.nodes.empty() || tray.nodes.front().node->name != tray.names.front()) return;
  const Node& host = *tray.nodes.front().node;
  Claims sealed;
  std::ranges::copy_if(host.claims, std::back_inserter(sealed), [](const Claim& claim) {
    return claim.kind == ClaimKind::roll && claim.sealed();
  });
  const bool has_failed = move.state == TrayState::failed;
  if ((!awaits_verdict(move.state) && !has_failed) || !tray.began) {
    for (auto& claim : sealed) {
      claim = moved(claim, ClaimStage::ended, round.now);
      claim.until = {};
    }
    if (!sealed.empty()) move.changes.push_back(put_claims(host.name, sealed));
    return;
  }
  const auto lasts = [&](const Claim& claim) {
    return marks_failure(claim) || (!has_failed && claim.until > round.now + round.rules.lease / 2);
  };
  if (std::ranges::any_of(sealed, lasts)) return;
  const Claim* own = find_claim(host.claims, round.rules.id);
  Claim claim = moved(own != nullptr ? *own : Claim{.kind = ClaimKind::roll, .id = round.rules.id},
                      ClaimStage::sealed, round.now);
  claim.until = has_failed ? WallTime{} : round.now + round.rules.lease;
  move.changes.insert(move.changes.begin(), put_claims(host.name, {claim}));
}

}  // namespace sharedio
