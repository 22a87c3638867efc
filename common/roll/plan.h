// Each tray's turn. A tray needs a place under each of its limits, and gets one as soon as its jobs
// must have ended, the window is open, and the trays before it are back.
#pragma once

#include <unordered_map>

#include "common/roll/rules.h"

namespace sharedio {

// The limits that a tray counts against.
struct Seats {
  bool is_own = true;               // It is this roll's, and so counts against --max-trays.
  std::vector<std::size_t> groups;  // As in RollRules.
};

class SeatFinder {
 public:
  explicit SeatFinder(const RollRules& rules);
  Seats of(const Names& nodes, bool is_own = true) const;

 private:
  std::unordered_multimap<std::string_view, std::size_t> groups_;
};

// The trays that are out.
class Places {
 public:
  // So many trays have been through the roll's work, and have passed.
  Places(const RollRules& rules, std::size_t passed);

  void take(const Seats& seats);
  void give_back(const Seats& seats);

  std::size_t own() const { return own_; }
  bool awaits_canaries() const;
  bool is_full() const { return own_ >= rules_->max_trays || awaits_canaries(); }
  // One that has no room for it, or null. With `is_in`, one that has too many.
  const TrayGroup* full_group(const Seats& seats, bool is_in = false) const;
  bool fits(const Seats& seats) const { return !is_full() && full_group(seats) == nullptr; }

 private:
  const RollRules* rules_;
  std::size_t passed_;
  std::size_t own_ = 0;
  std::vector<std::size_t> in_group_;
};

struct Outage {
  const Seats* seats;
  WallTime end;
  bool waits_for_jobs = false;
};

struct Candidate {
  const Seats* seats;
  WallTime empty_at;
  // It can have no reservation. So it is drained, and holds its place, while its jobs end.
  bool drains_early = false;
};

struct Turn {
  WallTime taken = unknown_time;  // When it gets its place.
  WallTime start = unknown_time;  // When its work begins.
};

// `places` has the outages. The candidates are in the order of `empty_at`.
std::vector<Turn> plan_turns(const std::vector<Candidate>& line, const std::vector<Outage>& outages,
                             Places places, const RollRules& rules, WallTime now);

WallTime end_of_outage(WallTime start, const RollRules& rules);

}  // namespace sharedio
