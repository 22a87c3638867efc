// Keeps a tray out from its reboot to the verdict. Its drains alone cannot: a resume, a second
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
    const auto known = memory.records.find(node.name);
    const bool is_shown = facts.roll && facts.roll->stage != Stage::waiting;
    const bool is_out = facts.top && outage_in(*facts.top);
    if (known == memory.records.end() || is_shown || is_out) continue;
    if (!move) move = {.state = TrayState::rebooting};
    if (facts.reboots()) continue;
    Record record = known->second;
    record.until = round.now + round.rules.lease;
    const Earlier found = on_top_of(node, {}).earlier;
    if (is_an_admins(found)) record.earlier = found;
    move->changes.push_back(put_record(node.name, record));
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
  if (!awaits_verdict(move.state) || !tray.began) {
    for (auto& claim : sealed) {
      claim = moved(claim, ClaimStage::ended, round.now);
      claim.until = {};
    }
    // Last, so that a failed tray is never without both its seal and its drains.
    if (!sealed.empty()) move.changes.push_back(put_claims(host.name, sealed));
    return;
  }
  const auto lasts = [&](const Claim& claim) {
    return claim.until > round.now + round.rules.lease / 2;
  };
  if (std::ranges::any_of(sealed, lasts)) return;
  const Claim* own = find_claim(host.claims, round.rules.id);
  Claim claim = moved(own != nullptr ? *own : Claim{.kind = ClaimKind::roll, .id = round.rules.id},
                      ClaimStage::sealed, round.now);
  claim.until = round.now + round.rules.lease;
  move.changes.insert(move.changes.begin(), put_claims(host.name, {claim}));
}

}  // namespace sharedio
