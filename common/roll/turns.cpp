// Which trays are drained now, and which are reserved for when. The plan is made anew in each
// round.
#include <fmt/core.h>

#include <algorithm>

#include "common/core/backfill.h"
#include "common/roll/plan.h"
#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

// A drained tray goes back to work if its wait turns out to be longer than this.
constexpr std::chrono::seconds worth_reopening = 2min;

bool may_backfill(const TrayRound& at, WallTime start) {
  const RollRules& rules = at.round.rules;
  return rules.backfill && !rules.force && !at.memory.no_backfill && start != unknown_time &&
         !is_spoken_for(at.tray.names, at.tray.others_reservations, start, at.round.now);
}

std::size_t count_passed(const std::vector<TrayRound>& rounds, const std::vector<Move>& moves) {
  std::size_t passed = 0;
  for (std::size_t i = 0; i < moves.size(); ++i)
    passed += moves[i].state == TrayState::done && rounds[i].memory.is_current != true ? 1 : 0;
  return passed;
}

class Turns {
 public:
  Turns(const std::vector<TrayRound>& rounds, std::vector<Move>& moves)
      : rounds_(rounds),
        moves_(moves),
        round_(rounds.front().round),
        rules_(round_.rules),
        now_(round_.now),
        passed_(count_passed(rounds, moves)),
        places_(rules_, passed_),
        lost_(rules_, passed_) {
    const SeatFinder finder(rules_);
    for (const auto& at : rounds) seats_.push_back(finder.of(at.tray.names));
    for (const auto& claim : round_.other_rolls) seats_.push_back(finder.of(claim.nodes, false));
    for (std::size_t i = 0; i < round_.other_rolls.size(); ++i) {
      const bool has_failed = round_.other_rolls[i].stage == ClaimStage::failed;
      occupy(rounds.size() + i, has_failed ? unknown_time : end_of_outage(now_, rules_));
    }
    for (std::size_t i = 0; i < moves.size(); ++i) {
      if (is_out(moves[i].state)) count_out(i);
    }
  }

  void give(std::vector<std::size_t> line) {
    const std::string stop = why_stopped();
    if (!stop.empty() || round_.pace != Pace::full) {
      for (const auto i : line) moves_[i] = give_back(TrayState::queued, "");
      for (auto& move : moves_) move.barred = move.state == TrayState::queued ? stop : "";
      return;
    }
    std::erase_if(line, [&](std::size_t i) { return stays_drained(i); });
    const auto is_earlier = [&](std::size_t a, std::size_t b) {
      return std::pair(empty_at(a), !rounds_[a].tray.empty()) <
             std::pair(empty_at(b), !rounds_[b].tray.empty());
    };
    std::ranges::stable_sort(line, is_earlier);
    std::vector<Candidate> candidates;
    candidates.reserve(line.size());
    for (const auto i : line)
      candidates.push_back({&seats_[i], empty_at(i), !may_backfill(rounds_[i], empty_at(i))});
    const auto turns = plan_turns(candidates, outages_, places_, rules_, now_);

    std::vector<std::size_t> order(line.size());
    for (std::size_t k = 0; k < order.size(); ++k) order[k] = k;
    std::ranges::stable_sort(order, {}, [&](std::size_t k) { return turns[k].taken; });
    for (const auto k : order) follow_plan(line[k], turns[k], !candidates[k].drains_early);
  }

 private:
  WallTime empty_at(std::size_t i) const {
    return rules_.force ? now_ : rounds_[i].tray.empty_at(now_);
  }

  void occupy(std::size_t i, WallTime end, bool waits_for_jobs = false) {
    places_.take(seats_[i]);
    outages_.push_back({&seats_[i], end, waits_for_jobs});
    if (i < moves_.size()) moves_[i].back_at = end;
  }

  void count_out(std::size_t i) {
    const Move& move = moves_[i];
    if (move.state == TrayState::failed) lost_.take(seats_[i]);
    if (move.claim && move.claim->stage == ClaimStage::failed) return occupy(i, unknown_time);
    const WallTime since = rounds_[i].memory.out_since;
    occupy(i, std::max(end_of_outage(since == WallTime{} ? now_ : since, rules_), now_ + 1s));
  }

  std::string why_stopped() const {
    const std::size_t failures = lost_.own();
    if (failures > 0 && passed_ < rules_.canaries) return "a canary has failed";
    if (failures >= std::min(rules_.max_failed, rules_.max_trays)) {
      return fmt::format("as many trays have failed as {} allows",
                         rules_.max_failed <= rules_.max_trays ? "--max-failed" : "--max-trays");
    }
    if (now_ >= rules_.deadline) return "the deadline has passed";
    if (rules_.window.next_open(now_) >= rules_.deadline)
      return "the window does not open again before the deadline";
    return {};
  }

  // Another roll may have taken the last place of a group at the same moment.
  bool stays_drained(std::size_t i) {
    const TrayRound& at = rounds_[i];
    if (!at.claim || places_.full_group(seats_[i]) != nullptr) return false;
    const WallTime start = rules_.window.next_open(empty_at(i));
    if (start > now_ + worth_reopening && may_backfill(at, start) &&
        !at.tray.any(&NodeFacts::reboots))
      return false;
    drain(i, start);
    return true;
  }

  void drain(std::size_t i, WallTime start) {
    moves_[i] = keep_draining(rounds_[i]);
    moves_[i].idle_from = now_;
    moves_[i].turn = start;
    if (is_out(moves_[i].state)) occupy(i, end_of_outage(start, rules_), start > now_ + drain_lead);
  }

  void follow_plan(std::size_t i, const Turn& turn, bool backfills) {
    const TrayRound& at = rounds_[i];
    const bool is_reserved = backfills && may_backfill(at, turn.start);
    const TrayState state = is_reserved ? TrayState::reserved : TrayState::queued;
    Move& move = moves_[i];
    if (turn.taken > now_ + drain_lead || !places_.fits(seats_[i])) {
      move = await_turn(i, state);
    } else if (auto wait = await_daemons(at, state)) {
      move = std::move(*wait);
      if (move.state != state) return;
      places_.take(seats_[i]);
    } else {
      return drain(i, turn.start);
    }
    move.backfills = is_reserved && turn.start > now_ + drain_lead;
    move.idle_from = is_reserved ? now_ : turn.taken;
    move.turn = turn.start;
    move.back_at = end_of_outage(turn.start, rules_);
    // Its jobs may end in time after all, unless later ones have taken their place.
    move.reserve_at = std::min(turn.start, rules_.deadline - drain_lead);
  }

  Move await_turn(std::size_t i, TrayState state) const {
    if (const TrayGroup* group = lost_.full_group(seats_[i])) {
      return {.barred = fmt::format("failed trays use up the limit of {}", group->name)};
    }
    Move move = waiting(rounds_[i].tray, state);
    const bool is_shut = empty_at(i) != unknown_time && !rules_.window.is_open(empty_at(i));
    if (!move.detail.empty() && !is_shut) return move;
    move.until = {};
    const TrayGroup* group = places_.full_group(seats_[i]);
    move.detail = is_shut                     ? "the window"
                  : places_.awaits_canaries() ? "the canaries"
                  : group != nullptr          ? "the limit of " + group->name
                                              : "";
    return move;
  }

  const std::vector<TrayRound>& rounds_;
  std::vector<Move>& moves_;
  const RollRound& round_;
  const RollRules& rules_;
  WallTime now_;
  std::size_t passed_;
  std::vector<Seats> seats_;  // Of each tray, and then of each claim of another roll.
  Places places_;
  Places lost_;  // To the trays that have failed.
  std::vector<Outage> outages_;
};

}  // namespace

void give_turns(const std::vector<TrayRound>& rounds, std::vector<std::size_t> line,
                std::vector<Move>& moves) {
  Turns(rounds, moves).give(std::move(line));
}

}  // namespace sharedio
