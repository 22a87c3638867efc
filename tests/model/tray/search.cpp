#include "tests/model/tray/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "tests/model/tray/moves.h"

namespace sharedio::model {
namespace {

using Index = std::uint32_t;

bool has_acted(const State& state, int place) {
  const Owner& owner = state.owners.at(place);
  return owner.kind <= Kind::to_down
             ? state.machines[host].run == Run::stopping
             : owner.turn == Turn::acting || owner.roll->state == TrayState::rebooting;
}

class Search {
 public:
  explicit Search(World& world) : world_(world) {}

  Findings run(const State& first) {
    add(first, 0);
    for (Index at = 0; at < visits_.size() && findings_.fault.empty(); ++at) visit(at);
    if (findings_.fault.empty()) find_livelock();
    for (const int place : both) {
      const auto acts = [&](const Visit& visit) { return has_acted(visit.state, place); };
      if (findings_.fault.empty() && std::ranges::none_of(visits_, acts))
        findings_.fault = "a claim never acts, so the search shows nothing";
    }
    findings_.states = visits_.size();
    return findings_;
  }

 private:
  struct Visit {
    State state;
    Index from = 0;
    bool can_rest = false;
  };

  Index add(const State& state, Index from) {
    visits_.push_back({state, from});
    const auto [found, is_new] = seen_.insert(visits_.size() - 1);
    if (!is_new) visits_.pop_back();
    return *found;
  }

  void visit(Index at) {
    const auto moves = moves_from(visits_[at].state, world_);
    for (const auto& move : moves) {
      if (!move.fault.empty()) {
        findings_.fault = trace(at) + line_for(move) + move.fault;
        return;
      }
      const Index next = add(move.state, at);
      if (move.is_fair) fair_moves_.emplace_back(at, next);
    }
    if (std::ranges::any_of(moves, &Transition::is_fair)) return;
    visits_[at].can_rest = true;
    ++findings_.at_rest;
    for (std::size_t race = 0; race < race_names.size(); ++race)
      findings_.excused.at(race) += (visits_[at].state.excuses >> race) & 1U;
  }

  // From every state, some way without a further fault must lead to rest.
  void find_livelock() {
    for (bool grows = true; std::exchange(grows, false);) {
      for (auto move = fair_moves_.rbegin(); move != fair_moves_.rend(); ++move) {
        if (visits_[move->second].can_rest && !std::exchange(visits_[move->first].can_rest, true))
          grows = true;
      }
    }
    const auto stuck = std::ranges::find(visits_, false, &Visit::can_rest);
    if (stuck != visits_.end())
      findings_.fault =
          trace(stuck - visits_.begin()) + "guarantee 4: the tray never comes to rest";
  }

  static std::string line_for(const Transition& move) {
    return fmt::format("{:4} {}\n", move.state.time,
                       fmt::format(fmt::runtime(move.name), name_of(move.who), move.who + 1));
  }

  std::string trace(Index end) {
    Names lines;
    for (Index at = end; at != 0; at = visits_[at].from) {
      const State& before = visits_[visits_[at].from].state;
      const State& after = visits_[at].state;
      const auto moves = moves_from(before, world_);
      const auto move = std::ranges::find_if(
          moves, [&](const Transition& each) { return each.state.bytes() == after.bytes(); });
      lines.push_back(line_for(*move) + describe_change(before, after));
    }
    return join({lines.rbegin(), lines.rend()}, "");
  }

  struct ByState {
    const std::deque<Visit>* visits;
    std::string_view of(Index at) const { return (*visits)[at].state.bytes(); }
    std::size_t operator()(Index at) const { return std::hash<std::string_view>()(of(at)); }
    bool operator()(Index a, Index b) const { return of(a) == of(b); }
  };

  World& world_;
  std::deque<Visit> visits_;
  std::unordered_set<Index, ByState, ByState> seen_{0, ByState{&visits_}, ByState{&visits_}};
  std::vector<std::pair<Index, Index>> fair_moves_;
  Findings findings_;
};

}  // namespace

Findings search(World& world, const State& first) { return Search(world).run(first); }

}  // namespace sharedio::model
