#include "common/roll/plan.h"

#include <algorithm>
#include <list>
#include <queue>

namespace sharedio {
namespace {

// It goes from one moment at which a tray may start to the next.
class Planner {
 public:
  Planner(const std::vector<Candidate>& line, const std::vector<Outage>& outages, Places places,
          const RollRules& rules)
      : line_(line), places_(std::move(places)), rules_(rules), turns_(line.size()) {
    for (const auto& outage : outages) add(outage);
    for (std::size_t i = 0; i < line.size(); ++i)
      (line[i].drains_early ? unreserved_ : reserved_).push_back(i);
  }

  std::vector<Turn> run(WallTime time) {
    for (time = rules_.window.next_open(time); time != unknown_time;) {
      for (; !out_.empty() && out_.top().end <= time; out_.pop()) {
        places_.give_back(*out_.top().seats);
        waiting_ -= out_.top().waits_for_jobs ? 1 : 0;
      }
      const WallTime emptied = start_reserved(time);
      start_unreserved(time);
      if (reserved_.empty() && unreserved_.empty()) break;
      time =
          rules_.window.next_open(std::min(emptied, out_.empty() ? unknown_time : out_.top().end));
    }
    return std::move(turns_);
  }

 private:
  struct EndsLater {
    bool operator()(const Outage& a, const Outage& b) const { return a.end > b.end; }
  };

  void add(const Outage& outage) {
    out_.push(outage);
    waiting_ += outage.waits_for_jobs ? 1 : 0;
  }

  bool try_start(std::size_t i, WallTime time) {
    const Candidate& tray = line_[i];
    if (!places_.fits(*tray.seats)) return false;
    places_.take(*tray.seats);
    turns_[i] = {time, rules_.window.next_open(std::max(time, tray.empty_at))};
    add({tray.seats, end_of_outage(turns_[i].start, rules_), tray.empty_at > time});
    return true;
  }

  // Returns when the next of them is empty, if that matters.
  WallTime start_reserved(WallTime time) {
    for (auto i = reserved_.begin(); i != reserved_.end() && !places_.is_full();) {
      if (line_[*i].empty_at > time) return line_[*i].empty_at;
      i = try_start(*i, time) ? reserved_.erase(i) : std::next(i);
    }
    return unknown_time;
  }

  // While they wait for their jobs, they leave half of the places to the reserved trays.
  void start_unreserved(WallTime time) {
    for (auto i = unreserved_.begin(); i != unreserved_.end() && !places_.is_full();) {
      const bool is_spare = places_.own() + reserved_.size() < rules_.max_trays;
      if (line_[*i].empty_at > time && !is_spare && waiting_ >= rules_.max_trays / 2) return;
      i = try_start(*i, time) ? unreserved_.erase(i) : std::next(i);
    }
  }

  const std::vector<Candidate>& line_;
  Places places_;
  const RollRules& rules_;
  std::vector<Turn> turns_;
  std::list<std::size_t> reserved_;
  std::list<std::size_t> unreserved_;
  std::priority_queue<Outage, std::vector<Outage>, EndsLater> out_;
  std::size_t waiting_ = 0;  // Those of them that wait for jobs.
};

}  // namespace

SeatFinder::SeatFinder(const RollRules& rules) {
  for (std::size_t i = 0; i < rules.groups.size(); ++i) {
    for (const auto& node : rules.groups[i].nodes) groups_.emplace(node, i);
  }
}

Seats SeatFinder::of(const Names& nodes, bool is_own) const {
  Seats seats{.is_own = is_own};
  for (const auto& node : nodes) {
    for (auto [group, end] = groups_.equal_range(node); group != end; ++group) {
      if (!contains(seats.groups, group->second)) seats.groups.push_back(group->second);
    }
  }
  return seats;
}

Places::Places(const RollRules& rules, std::size_t passed)
    : rules_(&rules), passed_(passed), in_group_(rules.groups.size()) {}

void Places::take(const Seats& seats) {
  own_ += seats.is_own ? 1 : 0;
  for (const auto group : seats.groups) ++in_group_[group];
}

void Places::give_back(const Seats& seats) {
  own_ -= seats.is_own ? 1 : 0;
  passed_ += seats.is_own ? 1 : 0;
  for (const auto group : seats.groups) --in_group_[group];
}

bool Places::awaits_canaries() const {
  return passed_ < rules_->canaries && passed_ + own_ >= rules_->canaries;
}

const TrayGroup* Places::full_group(const Seats& seats, bool is_in) const {
  for (const auto group : seats.groups) {
    if (in_group_[group] + (is_in ? 0 : 1) > rules_->groups[group].limit)
      return &rules_->groups[group];
  }
  return nullptr;
}

std::vector<Turn> plan_turns(const std::vector<Candidate>& line, const std::vector<Outage>& outages,
                             Places places, const RollRules& rules, WallTime now) {
  return Planner(line, outages, std::move(places), rules).run(now);
}

WallTime end_of_outage(WallTime start, const RollRules& rules) {
  return start == unknown_time ? start : start + std::max(rules.outage_time, 1s);
}

}  // namespace sharedio
