#include "common/roll/roll.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "common/core/backfill.h"
#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

using enum TrayState;

// A daemon undoes our drain within moments, unless it has a cause of its own to keep it.
constexpr std::chrono::seconds return_patience = 30s;
// A drained tray goes back to work if its wait turns out to be longer than this.
constexpr std::chrono::seconds worth_reopening = 2min;

bool any_node(const TrayFacts& tray, const auto& test) {
  return std::ranges::any_of(tray.nodes, test);
}

bool is_out(TrayState state) {
  return state == draining || state == rebooting || state == checking || state == returning ||
         state == failed;
}

// Nothing for a tray that still has its reboot before it.
std::optional<Move> settle(const TrayRound& at) {
  const auto& [tray, memory, round, claim] = at;
  if (memory.state == done || memory.state == skipped || memory.state == cancelled)
    return give_back(tray, memory.state, memory.detail);
  if (tray.nodes.size() != tray.names.size())
    return give_back(tray, skipped, "Slurm no longer has all its nodes");
  if (is_withdrawn(at)) return give_back(tray, cancelled, "");
  if (claim && claim->sealed()) return follow_reboot(at);

  const NodeFacts& host = tray.nodes.front();
  const bool served = tray.began ? host.rebooted : memory.state == returning;
  const auto is_due = [](const NodeFacts& node) { return !node.rebooted && node.unfit.empty(); };
  if (served && (!tray.began || !any_node(tray, is_due))) {
    const bool held = any_node(tray, [&](const NodeFacts& node) {
      // An undrained node takes no job until slurmd has reported again.
      if (at.memory.state == returning && node.node->not_responding && !node.node->down)
        return true;
      return node.top && (node.top->cause == Cause::roll ||
                          (node.top->cause == Cause::released &&
                           at.round.now < node.node->reason_time + return_patience));
    });
    return give_back(tray, held || claim ? returning : done, "");
  }
  if (!tray.began) return give_back(tray, cancelled, "");
  if (!host.unfit.empty()) return give_back(tray, skipped, host.unfit);
  if (!memory.refusal.empty()) return give_back(tray, skipped, memory.refusal);
  if (!claim) {
    const auto silent = std::ranges::find_if(tray.nodes, &NodeFacts::boot_is_unknown);
    if (silent != tray.nodes.end() && tray.reservation == nullptr) {
      Move move = waiting(tray, queued);
      if (move.detail.empty()) move.detail = silent->node->name + " to report to Slurm";
      return move;
    }
    // That reboot has its own next state and reason, which ours would replace.
    const auto other = std::ranges::find_if(tray.nodes, &NodeFacts::reboots);
    if (other != tray.nodes.end())
      return give_back(tray, queued, "the pending reboot of " + other->node->name);
  }
  return std::nullopt;
}

// Gives the trays their turns: first those that have one, then those that will be empty soonest.
class Turns {
 public:
  Turns(const RollRound& round, const std::vector<Move>& settled)
      : round_(round), reservations_(round.other_reservations) {
    std::size_t failures = 0;
    for (const auto& move : settled) {
      out_ += is_out(move.state) ? 1 : 0;
      failures += move.state == failed ? 1 : 0;
    }
    stopped_ = round.stopping || failures >= round.rules.max_trays;
  }

  Move next(const TrayRound& at) {
    const TrayFacts& tray = at.tray;
    if (stopped_) return give_back(tray, queued, "");
    const auto start = reservation_start(tray, at.memory, round_.rules, round_.now);
    const bool has_room = reservations_ < max_reservations;
    if (at.claim) {
      const bool reopens = start && has_room && *start > round_.now + worth_reopening &&
                           !any_node(tray, &NodeFacts::reboots);
      return count(reopens ? keep_reserved(at, *start) : keep_draining(at));
    }
    const std::size_t limit = round_.rules.max_trays;
    if (tray.reservation != nullptr) {
      if (start) return count(keep_reserved(at, *start));
      return count(out_ < limit ? keep_draining(at) : waiting(tray, reserved));
    }
    // A tray that can reboot at once may use the place of one whose time is far off.
    const bool at_once = tray.empty() || round_.rules.force;
    if (out_ + (at_once ? due_soon_ : reserved_) >= limit || (start && !has_room)) {
      return waiting(tray, queued);
    }
    if (auto wait = await_daemons(at, queued)) {
      if (wait->state == queued)
        count({.state = start ? reserved : draining, .until = wait->until});
      return *wait;
    }
    return count(start ? keep_reserved(at, *start) : keep_draining(at));
  }

 private:
  Move count(Move move) {
    if (is_out(move.state)) ++out_;
    if (move.state != reserved) return move;
    ++reserved_;
    ++reservations_;
    if (move.until < round_.now + round_.rules.outage_time) ++due_soon_;
    return move;
  }

  const RollRound& round_;
  bool stopped_ = false;
  std::size_t out_ = 0;
  std::size_t reserved_ = 0;
  std::size_t due_soon_ = 0;
  std::size_t reservations_;
};

}  // namespace

const char* name_of(TrayState state) {
  constexpr std::array names{"queued",    "reserved", "draining", "rebooting", "checking",
                             "returning", "done",     "failed",   "skipped",   "cancelled"};
  return names.at(static_cast<std::size_t>(state));
}

std::size_t default_max_trays(std::size_t trays) {
  constexpr std::size_t least = 8;
  return std::max(least, trays / 10);
}

std::vector<Move> decide_roll(const std::vector<TrayFacts>& trays,
                              const std::vector<TrayMemory>& memories, const RollRound& round) {
  std::vector<Move> moves(trays.size());
  std::vector<std::tuple<int, WallTime, std::size_t>> line;
  std::vector<TrayRound> rounds;
  rounds.reserve(trays.size());
  for (std::size_t i = 0; i < trays.size(); ++i) {
    const TrayFacts& tray = trays[i];
    const TrayRound& at = rounds.emplace_back(begin_round(tray, memories[i], round));
    if (auto move = settle(at)) {
      moves[i] = std::move(*move);
      continue;
    }
    const int rank = at.claim ? 0 : tray.reservation != nullptr ? 1 : 2;
    line.emplace_back(rank, tray.empty() ? WallTime{} : tray.empty_at(round.now), i);
  }
  std::ranges::sort(line);
  Turns turns(round, moves);
  for (const auto& [rank, time, i] : line) moves[i] = turns.next(rounds[i]);

  for (std::size_t i = 0; i < trays.size(); ++i) {
    keep_claim(rounds[i], moves[i]);
    if (moves[i].state == skipped || moves[i].state == cancelled || !trays[i].began) continue;
    for (const auto& node : trays[i].nodes) {
      if (!node.unfit.empty() && !node.rebooted &&
          !(rounds[i].holds(node) && rounds[i].claim->sealed()))
        moves[i].left_out.push_back(node.unfit);
    }
  }
  return moves;
}

bool roll_is_over(const std::vector<Move>& moves, const RollRules& rules) {
  const bool stopped =
      static_cast<std::size_t>(std::ranges::count(moves, failed, &Move::state)) >= rules.max_trays;
  return std::ranges::all_of(moves, [&](const Move& move) {
    const TrayState state = move.state;
    const bool rests = state == done || state == failed || state == skipped || state == cancelled ||
                       (state == queued && stopped);
    return rests && move.changes.empty();
  });
}

}  // namespace sharedio
