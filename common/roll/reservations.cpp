#include "common/roll/reservations.h"

#include <algorithm>
#include <set>

#include "common/core/backfill.h"

namespace sharedio {
namespace {

// No job fits into less than a minute, so a start that is nearer than this need not be exact. It is
// kept ahead instead, since a reservation that has started cannot be changed.
constexpr std::chrono::seconds soon = 45s;
// A later one is moved once it is off by this part of the wait.
constexpr int tolerance = 50;

struct Wanted {
  const Reservation* old = nullptr;
  std::set<std::string> nodes;
  WallTime turn = unknown_time;
  std::vector<std::size_t> trays;
};

WallTime start_of(const Wanted& wanted, WallTime now) {
  const WallTime old = wanted.old != nullptr ? wanted.old->start : WallTime{};
  const WallTime turn = wanted.trays.empty() ? old : wanted.turn;
  if (turn <= now + soon) return old > now + 2 * drain_lead && old <= now + soon ? old : now + soon;
  return std::chrono::abs(old - turn) <= (turn - now) / tolerance ? old : turn;
}

Changes changes_for(const std::string& name, const Wanted& wanted, WallTime now) {
  const Change drop{.kind = Change::Kind::unreserve, .reservation = name};
  if (wanted.nodes.empty()) return {drop};
  const Change put =
      reserve(name, {wanted.nodes.begin(), wanted.nodes.end()}, start_of(wanted, now));
  if (wanted.old == nullptr) return {put};
  if (wanted.old->start <= now + 1s) return {drop, put};
  const std::set<std::string> listed(wanted.old->nodes.begin(), wanted.old->nodes.end());
  return wanted.old->start == put.start && listed == wanted.nodes ? Changes() : Changes{put};
}

class Sharing {
 public:
  Sharing(const std::vector<TrayFacts>& trays, const std::vector<Move>& moves,
          const std::vector<Reservation>& reservations, const RollRules& rules)
      : trays_(trays), moves_(moves), reservations_(reservations), rules_(rules) {
    std::vector<std::size_t> newcomers;
    for (std::size_t i = 0; i < trays.size(); ++i) {
      const bool is_reserved = moves[i].state == TrayState::reserved;
      if (trays[i].reservation == nullptr) {
        if (is_reserved) newcomers.push_back(i);
        continue;
      }
      Wanted& own = entry(trays[i].reservation->name);
      for (const auto& node : trays[i].names) own.nodes.erase(node);
      if (is_reserved) join(own, i);
    }
    std::ranges::stable_sort(newcomers, {}, [&](std::size_t i) { return moves[i].reserve_at; });
    admit(newcomers);
  }

  std::map<std::string, Wanted> wanted;

 private:
  // It keeps the nodes that another command of the same roll has put there.
  Wanted& entry(const std::string& name) {
    const auto [place, added] = wanted.try_emplace(name);
    if (!added) return place->second;
    const auto old = std::ranges::find(reservations_, name, &Reservation::name);
    if (old != reservations_.end())
      place->second = {.old = &*old, .nodes = {old->nodes.begin(), old->nodes.end()}};
    return place->second;
  }

  void join(Wanted& own, std::size_t tray) {
    own.nodes.insert(trays_[tray].names.begin(), trays_[tray].names.end());
    own.turn = std::min(own.turn, moves_[tray].reserve_at);
    own.trays.push_back(tray);
  }

  // A quarter of what is left stays for other rolls and requests.
  void admit(const std::vector<std::size_t>& newcomers) {
    const auto ours = std::ranges::count_if(reservations_, is_our_reservation);
    const std::ptrdiff_t others = ours - std::ssize(wanted);
    const std::ptrdiff_t share = (static_cast<std::ptrdiff_t>(max_reservations) - others) * 3 / 4;
    const std::ptrdiff_t room = std::max<std::ptrdiff_t>(share, 1) - std::ssize(wanted);
    const std::size_t size = room > 0 ? (newcomers.size() + room - 1) / room : 1;
    Wanted* own = nullptr;
    for (std::size_t k = 0; k < newcomers.size(); ++k) {
      const std::size_t tray = newcomers[k];
      if (k % size == 0) {
        own = room > 0 ? &entry(roll_reservation_name(trays_[tray].names.front(), rules_))
                       : &nearest(moves_[tray].reserve_at);
      }
      join(*own, tray);
    }
  }

  Wanted& nearest(WallTime turn) {
    return std::ranges::min_element(
               wanted, {},
               [&](const auto& other) { return std::chrono::abs(other.second.turn - turn); })
        ->second;
  }

  const std::vector<TrayFacts>& trays_;
  const std::vector<Move>& moves_;
  const std::vector<Reservation>& reservations_;
  const RollRules& rules_;
};

}  // namespace

std::vector<ReservationWrite> keep_reservations(const std::vector<TrayFacts>& trays,
                                                const std::vector<Move>& moves,
                                                const std::vector<Reservation>& reservations,
                                                const RollRules& rules, WallTime now) {
  const Sharing sharing(trays, moves, reservations, rules);
  std::vector<ReservationWrite> writes;
  for (const auto& [name, wanted] : sharing.wanted) {
    if (Changes changes = changes_for(name, wanted, now); !changes.empty())
      writes.push_back({std::move(changes), wanted.trays});
  }
  return writes;
}

}  // namespace sharedio
