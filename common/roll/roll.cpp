#include "common/roll/roll.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "common/core/hostlist.h"
#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

using enum TrayState;

// A daemon undoes our drain within moments, unless it has a cause of its own to keep it.
constexpr std::chrono::seconds return_patience = 30s;

bool is_served(const TrayRound& at) {
  const TrayFacts& tray = at.tray;
  const RollRules& rules = at.round.rules;
  // Somebody else's reboot gives a tray no next state of ours. An earlier command's has done so.
  const bool owes_state = rules.next != NextState::none && at.memory.first_drains;
  if (!tray.began || !rules.steps.empty() || owes_state) return at.memory.state == returning;
  return tray.nodes.front().rebooted &&
         !tray.any([](const NodeFacts& node) { return !node.rebooted && node.unfit.empty(); });
}

Move follow_return(const TrayRound& at) {
  const bool held = at.tray.any([&](const NodeFacts& node) {
    // An undrained node takes no job until slurmd has reported again, if it has one that runs.
    const bool runs = !node.node->down && !node.node->powered_down && !node.is_taken;
    if (at.memory.state == returning && node.node->not_responding && runs) return true;
    return node.top && ((node.top->cause == Cause::roll && !at.rival) ||
                        (node.top->cause == Cause::released &&
                         at.round.now < node.node->reason_time + return_patience));
  });
  return give_back(held || at.claim ? returning : done, "");
}

// Half an update is worse than none, so with steps every node of a tray must be fit.
std::string why_skipped(const TrayRound& at) {
  for (const auto& node : at.tray.nodes) {
    if (!node.unfit.empty()) return node.unfit;
    if (at.round.rules.steps.empty()) break;
  }
  if (at.rival && at.rival->stage == ClaimStage::failed) return "it has failed in another roll";
  return at.memory.refusal;
}

std::optional<Move> await_others(const TrayRound& at) {
  const TrayFacts& tray = at.tray;
  if (at.rival) return give_back(queued, "another roll");
  if (awaits_skip_if(at.memory, at.round.rules)) return give_back(queued, "SkipIf");
  if (at.claim) return std::nullopt;
  const auto silent = std::ranges::find_if(tray.nodes, &NodeFacts::boot_is_unknown);
  if (silent != tray.nodes.end() && tray.reservation == nullptr) {
    Move move = waiting(tray, queued);
    if (move.detail.empty()) move.detail = silent->node->name + " to report to Slurm";
    return move;
  }
  // That reboot has its own next state and reason, which ours would replace.
  const auto other = std::ranges::find_if(tray.nodes, &NodeFacts::reboots);
  if (other == tray.nodes.end()) return std::nullopt;
  return give_back(queued, "the pending reboot of " + other->node->name);
}

AdminsDrains admins_drains(const TrayFacts& tray) {
  AdminsDrains drains;
  for (const auto& facts : tray.nodes) {
    const Node& node = *facts.node;
    const Earlier found = facts.top ? beneath(*facts.top) : Earlier{node.reason, node.drain};
    if (found.drain) drains[node.name] = without_reboot_marks(found.reason);
  }
  return drains;
}

Names left_out(const TrayRound& at, const Move& move) {
  const RollRules& rules = at.round.rules;
  if (move.state == skipped || move.state == cancelled || !at.tray.began || !rules.steps.empty())
    return {};
  Names causes;
  for (const auto& node : at.tray.nodes) {
    // Somebody else's reboot has given it no next state of ours.
    const bool misses_state =
        rules.next != NextState::none && move.claim && !move.claim->covers(node.node->name);
    const bool misses_reboot = !node.rebooted && !(at.holds(node) && at.claim->sealed());
    if (!node.unfit.empty() && (misses_state || misses_reboot)) causes.push_back(node.unfit);
  }
  return causes;
}

// Nothing for a tray that only waits for its turn.
std::optional<Move> settle(const TrayRound& at) {
  const auto& [tray, memory, round, claim, rival] = at;
  const bool has_steps = !round.rules.steps.empty();
  if (is_settled(memory.state)) return give_back(memory.state, memory.detail);
  if (tray.nodes.size() != tray.names.size())
    return give_back(skipped, "Slurm no longer has all its nodes");
  if (is_withdrawn(at)) return give_back(cancelled, "");
  if (claim && claim->sealed() && !has_steps) return follow_reboot(at);
  if (is_served(at)) return follow_return(at);
  if (memory.steps.starts > 0) return claim ? follow_steps(at) : give_back(cancelled, "");
  if (!tray.began) return give_back(cancelled, "");
  if (memory.is_current == true) return give_back(done, "SkipIf says that it needs nothing");
  if (auto why = why_skipped(at); !why.empty()) return give_back(skipped, std::move(why));
  return await_others(at);
}

}  // namespace

const char* name_of(TrayState state) {
  constexpr std::array names{"queued",  "reserved", "draining",  "rebooting",
                             "working", "checking", "returning", "done",
                             "failed",  "skipped",  "cancelled"};
  return names.at(static_cast<std::size_t>(state));
}

bool is_settled(TrayState state) { return state == done || state == skipped || state == cancelled; }

bool is_out(TrayState state) { return state != queued && state != reserved && !is_settled(state); }

std::size_t default_max_trays(std::size_t trays) {
  constexpr std::size_t least = 8;
  return std::max(least, trays / 10);
}

bool awaits_save(const TrayMemory& memory) {
  return memory.claim && memory.claim->is_in_steps() && memory.steps.starts == 0 &&
         !awaits_seal(memory);
}

void watch_save(const TrayFacts& tray, const SlurmView& view, Uptime now, TrayMemory& memory) {
  if (!awaits_save(memory) || tray.nodes.empty()) {
    memory.seal_watch = {};
  } else {
    memory.seal_watch.observe(memory.claim.value(), *tray.nodes.front().node, view.settings.value(),
                              now);
  }
}

bool awaits_seal(const TrayMemory& memory) {
  return memory.claim && memory.claim->busy && memory.claim->step > memory.steps.starts;
}

bool awaits_skip_if(const TrayMemory& memory, const RollRules& rules) {
  return rules.steps.skip_if && !memory.is_current && memory.state == queued;
}

std::vector<Move> decide_roll(const std::vector<TrayFacts>& trays,
                              const std::vector<TrayMemory>& memories, const RollRound& round) {
  std::vector<Move> moves(trays.size());
  std::vector<std::size_t> line;
  std::vector<TrayRound> rounds;
  rounds.reserve(trays.size());
  for (std::size_t i = 0; i < trays.size(); ++i) {
    auto move = settle(rounds.emplace_back(begin_round(trays[i], memories[i], round)));
    if (move) moves[i] = std::move(*move);
    if (!move) line.push_back(i);
  }
  if (!trays.empty()) give_turns(rounds, std::move(line), moves);

  for (std::size_t i = 0; i < trays.size(); ++i) {
    keep_claim(rounds[i], moves[i]);
    if (!memories[i].first_drains) moves[i].first_drains = admins_drains(trays[i]);
    moves[i].left_out = left_out(rounds[i], moves[i]);
  }
  return moves;
}

void remember(const Move& move, WallTime now, TrayMemory& memory) {
  if (move.state == rebooting) memory.check_error.reset();
  if (memory.out_since == WallTime{} && is_out(move.state) && move.state != draining)
    memory.out_since = now;
  if (move.first_drains) memory.first_drains = move.first_drains;
  memory.state = move.state;
  memory.detail = move.detail;
  memory.claim = move.claim;
  if (move.steps && move.steps->done != memory.steps.done) memory.asked.clear();
  memory.steps = move.steps.value_or(memory.steps);
  for (const auto& node : move.to_reboot) memory.asked[node] = now;
}

void try_again(TrayMemory& memory) {
  const bool is_held = memory.state == failed;
  memory = {.state = is_held ? working : queued,
            .first_drains = memory.first_drains,
            .claim = memory.claim,
            .out_since = memory.out_since,
            .is_current = is_held ? memory.is_current : std::nullopt,
            .steps = memory.steps};
}

Names advice_on_failed(Names failed, const Names& cut_off, const std::string& roll) {
  const std::unordered_set<std::string> unsure(cut_off.begin(), cut_off.end());
  std::erase_if(failed, [&](const std::string& node) { return unsure.contains(node); });
  const std::string retry = roll.empty() ? "" : " To try again: sharedio roll retry " + roll + ".";
  Names lines;
  if (!cut_off.empty()) {
    lines.push_back(fmt::format(
        "A step was cut off on {0}, and may still run. First make sure that it has ended.{1} To "
        "give up on it: sharedio service end --keep-repair {0}",
        compress_hostlist(cut_off), retry));
  }
  if (!failed.empty()) {
    lines.push_back(
        fmt::format("{0} has failed, and stays drained.{1} To give up on it: sharedio cancel {0}",
                    compress_hostlist(failed), retry));
  }
  return lines;
}

bool roll_is_over(const std::vector<Move>& moves) {
  return std::ranges::all_of(moves, [&](const Move& move) {
    return (is_settled(move.state) || move.state == failed || !move.barred.empty()) &&
           move.changes.empty();
  });
}

}  // namespace sharedio
