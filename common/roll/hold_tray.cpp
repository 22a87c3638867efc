// A roll holds a tray by a claim:
//
//   waiting   For the tray's jobs. It lapses unless the command renews it.
//   sealed    From the reboot to the verdict. It has the links' earlier rates. It lapses too,
//             unless the roll has steps, whose tray must not return half done.
//   failed    It stays until the tray passes, or an admin ends it.
#include <algorithm>
#include <tuple>
#include <utility>

#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

// Slurm looks at ResumeTimeout every 30 s.
constexpr std::chrono::seconds timeout_delay = 30s;

const Node* host_of(const TrayFacts& tray) {
  const bool is_known = !tray.nodes.empty() && tray.nodes.front().node->name == tray.names.front();
  return is_known ? tray.nodes.front().node : nullptr;
}

Claims known_claims(const TrayFacts& tray, const TrayMemory& memory, WallTime now) {
  const Node* host = host_of(tray);
  const Claims shown = host != nullptr ? without_lapsed(host->claims, now) : Claims();
  return memory.claim ? merged(shown, {*memory.claim}) : shown;
}

std::optional<Record> roll_record(const NodeFacts& facts) {
  auto command = facts.top ? command_in(*facts.top) : std::nullopt;
  return command && command->cause == Cause::roll ? command : std::nullopt;
}

int progress_of(const Claim& claim) {
  return (claim.sealed() ? 1 : 0) + (claim.stage == ClaimStage::failed ? 1 : 0);
}

// 0.1.0 kept a roll in the nodes' reasons alone, and a claim that has lapsed leaves those too.
std::optional<Claim> claim_from_records(const TrayFacts& tray, const Claims& known,
                                        const RollRules& rules) {
  Claim claim{.kind = ClaimKind::roll, .id = rules.id, .stage = ClaimStage::waiting};
  for (const auto& facts : tray.nodes) {
    const auto record = roll_record(facts);
    if (!record || find_claim(known, record->claim)) continue;
    // Only a roll without a name takes over what a lost claim has left.
    if (!rules.name.empty() && !record->claim.empty()) continue;
    const Claim part = claim_behind(*facts.node, *record);
    claim.nodes.push_back(facts.node->name);
    claim.rates.push_back(part.rates.front());
    if (progress_of(part) > progress_of(claim)) claim.stage = part.stage;
  }
  claim.text = "is in a roll";
  return claim.nodes.empty() ? std::nullopt : std::optional(claim);
}

// The claim as the move wants it, counted up if it has changed or its lease is half spent.
Claim renewed(const TrayRound& at, Claim wanted, const Claims& known, bool reboots) {
  const RollRules& rules = at.round.rules;
  const WallTime now = at.round.now;
  wanted.kind = ClaimKind::roll;
  wanted.roll = rules.key;
  wanted.id = at.claim ? at.claim->id : rules.id;
  const Claim* last = find_claim(known, wanted.id);
  const Claim before = last != nullptr ? *last : Claim();
  std::tie(wanted.n, wanted.at, wanted.until) = std::tie(before.n, before.at, before.until);
  if (reboots) wanted.until = now + rules.resume_timeout + timeout_delay + rules.lease;
  if (wanted.until <= now + rules.lease / 2) wanted.until = now + rules.lease;
  if (wanted.stage == ClaimStage::failed || wanted.step > 0) wanted.until = {};
  // Without a lease, only its time shows that its command lives.
  const bool beats =
      wanted.step > 0 && wanted.stage == ClaimStage::sealed && now >= wanted.at + 1min;
  if (wanted == before && !beats) return wanted;
  const ClaimStage stage = std::exchange(wanted.stage, before.stage);
  return moved(wanted, stage, now);
}

// Its own daemon undoes the drain once its link is good, if it has one that can.
Changes release(const TrayRound& at, const NodeFacts& facts, TrayState state) {
  const Node& node = *facts.node;
  const auto report = at.round.links.find(node.name);
  const bool silent = report != at.round.links.end() && report->second.silent_for;
  Record record = facts.top.value();
  if (state == TrayState::skipped || is_withdrawn(at)) record = without_next_state(record);
  // It has been switched on, or its host is to do that, and its daemon has that boot to excuse.
  const bool is_booting = record.off || at.round.now < record.since + at.round.rules.resume_timeout;
  return let_go(node, record, {},
                is_booting || (!silent && !is_set_down(node) && !node.powered_down));
}

}  // namespace

TrayRound begin_round(const TrayFacts& tray, const TrayMemory& memory, const RollRound& round) {
  TrayRound at{.tray = tray, .memory = memory, .round = round};
  const Claims known = known_claims(tray, memory, round.now);
  for (const auto& claim : known) {
    if (claim.kind != ClaimKind::roll || !claim.live()) continue;
    auto& found = round.rules.owns(claim) ? at.claim : at.rival;
    if (!found || progress_of(claim) > progress_of(*found)) found = claim;
  }
  if (at.claim || at.rival || memory.claim) return at;
  (round.rules.name.empty() ? at.claim : at.rival) = claim_from_records(tray, known, round.rules);
  return at;
}

bool is_withdrawn(const TrayRound& at) {
  return at.memory.claim && at.memory.claim->live() && !at.claim;
}

void keep_claim(const TrayRound& at, Move& move) {
  const Node* host = host_of(at.tray);
  if (host == nullptr) return move.claim.reset();
  const WallTime now = at.round.now;
  Claims known = known_claims(at.tray, at.memory, now);
  if (move.claim) move.claim = renewed(at, *move.claim, known, !move.to_reboot.empty());

  Claims own;
  for (const auto& claim : known) {
    const bool goes = at.round.rules.owns(claim) && (!move.claim || claim.id != move.claim->id);
    if (goes) own.push_back(claim.live() ? moved(claim, ClaimStage::ended, now) : claim);
  }
  const bool holds = move.claim.has_value();
  if (holds) own = merged(std::move(own), {*move.claim});
  known = merged(std::move(known), own);
  if (const Claim* last = at.claim ? find_claim(known, at.claim->id) : nullptr; !holds)
    move.claim = last != nullptr ? std::optional(*last) : at.memory.claim;
  std::erase_if(own, [&](const Claim& claim) {
    const Claim* shown = find_claim(host->claims, claim.id);
    // A daemon may have a claim that Slurm never got.
    return shown != nullptr ? shown->n >= claim.n
                            : !claim.live() && now >= claim.at + claim_linger / 2;
  });

  Changes changes;
  if (!own.empty()) changes.push_back(put_claims(host->name, own));
  for (const auto& facts : at.tray.nodes) {
    const Node& node = *facts.node;
    if (at.rival && !holds) break;
    if (contains(move.to_wake, node.name))
      changes.push_back({.kind = Change::Kind::power_up, .node = node.name});
    if (facts.has_request() || std::ranges::count(move.changes, node.name, &Change::node) > 0)
      continue;
    auto wanted = claimed_record(node, known);
    if (!wanted && facts.top && facts.top->cause == Cause::roll)
      append(changes, release(at, facts, move.state));
    if (!wanted && at.memory.claim) append(changes, drop_old_note(node));
    if (!wanted || wanted->cause != Cause::roll) continue;
    if (!contains(move.to_reboot, node.name)) {
      // Slurm's mark for a timeout stays in sight.
      if (!reboot_timed_out(node) || move.state == TrayState::failed)
        append(changes, converge(node, *wanted));
      continue;
    }
    wanted->next = at.round.rules.next == NextState::down ? NextState::down : NextState::none;
    append(changes, reboot_under(node, on_top_of(node, *wanted)));
  }
  append(changes, move.changes);
  SlurmView read;
  for (const auto& facts : changes.empty() ? std::vector<NodeFacts>() : at.tray.nodes)
    read.nodes.push_back(*facts.node);
  move.changes = based_on(read, std::move(changes));
}

}  // namespace sharedio
