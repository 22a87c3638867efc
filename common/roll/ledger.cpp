#include "common/roll/ledger.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "common/core/backfill.h"
#include "common/core/hold.h"
#include "common/core/hostlist.h"

namespace sharedio {
namespace {

using NameSet = std::unordered_set<std::string_view>;

// Slurm takes a job without a limit to run for one year.
constexpr std::chrono::days ledger_lead{3650};
// For this long, a command that was killed during the last reboot is carried on and not repeated.
constexpr std::chrono::hours ledger_grace = 24h;

constexpr std::size_t max_shown_reason = 80;

Change delete_ledger(const std::string& name) {
  return {.kind = Change::Kind::unreserve, .reservation = name};
}

std::string label_of(const RollRules& rules) {
  const std::string label =
      fmt::format("@{}@{}@{}@{}", rules.key, escaped(rules.name), escaped(join(rules.shares, ";")),
                  escaped(printable(rules.reason, max_shown_reason)));
  return label.substr(0, label.find_last_not_of('@') + 1);
}

}  // namespace

std::string Ledger::title() const {
  return !name.empty()     ? "the roll " + name
         : !reason.empty() ? "the roll for '" + reason + "'"
                           : "a roll";
}

std::optional<Ledger> ledger_in(const Reservation& reservation) {
  if (!is_ledger(reservation.name)) return std::nullopt;
  constexpr std::size_t field_count = 5;
  auto fields = split(reservation.name, '@');
  fields.resize(field_count);
  Ledger ledger{.began = reservation.start - ledger_lead,
                .key = unescaped(fields[1]),
                .name = printable(unescaped(fields[2])),
                .reason = printable(unescaped(fields[4])),
                .driven_until = reservation.end - reservation_length - ledger_lead};
  const std::string shares = unescaped(fields[3]);
  for (const auto share : split(shares, ';')) {
    if (!share.empty()) ledger.shares.emplace_back(share);
  }
  if (ledger.driven_until <= ledger.began) ledger.driven_until = {};
  return ledger;
}

bool is_own_ledger(const Reservation& reservation, const RollRules& rules) {
  const auto ledger = ledger_in(reservation);
  return ledger && rules.has_key(ledger->key);
}

Names spent_ledgers(const SlurmView& view, WallTime quiet_since) {
  Names spent;
  for (const auto& ledger : view.reservations.value()) {
    const auto roll = ledger_in(ledger);
    if (!roll || !roll->name.empty()) continue;
    const NameSet members(ledger.nodes.begin(), ledger.nodes.end());
    const bool live = std::ranges::any_of(view.nodes, [&](const Node& node) {
      if (!members.contains(node.name)) return false;
      const auto own = record_of(node);
      const auto command = own ? command_in(*own) : std::nullopt;
      const bool is_claimed = std::ranges::any_of(node.claims, [](const Claim& claim) {
        return claim.kind == ClaimKind::roll && claim.live();
      });
      if (is_claimed || (command && command->cause == Cause::roll) || node.boot_awaited())
        return true;
      if (node.boot_time > roll->began) return node.boot_time > quiet_since;
      return !node.down && !node.powered_down && !node.future;
    });
    if (!live) spent.push_back(ledger.name);
  }
  return spent;
}

Changes enrol(const Names& nodes, const SlurmView& view, const RollRules& rules, WallTime now) {
  const Names spent = spent_ledgers(view, now - ledger_grace);
  Changes changes;
  for (const auto& name : spent) changes.push_back(delete_ledger(name));

  NameSet fresh(nodes.begin(), nodes.end());
  for (const auto& ledger : view.reservations.value()) {
    if (!is_own_ledger(ledger, rules) || contains(spent, ledger.name)) continue;
    for (const auto& node : ledger.nodes) fresh.erase(node);
  }
  if (fresh.empty()) return changes;

  // Boot times are by the controller's clock, which may be ahead of ours, and waver by a second.
  WallTime began = now;
  Names members;
  for (const auto& node : view.nodes) {
    if (!fresh.contains(node.name)) continue;
    began = std::max(began, node.boot_time + 1s);
    members.push_back(node.name);
  }
  const auto name = fmt::format("{}{}_{}{}", ledger_prefix, began.time_since_epoch().count(),
                                members.empty() ? "" : members.front(), label_of(rules));
  changes.push_back(reserve(name, members, began + ledger_lead));
  changes.back().end += rules.lease;
  return changes;
}

Change drive_ledger(const Reservation& ledger, WallTime until) {
  Change change = reserve(ledger.name, {}, ledger.start);
  change.end = std::max(change.end, until + ledger_lead + reservation_length);
  return change;
}

Changes strike_off(const Names& nodes, const std::vector<Reservation>& reservations, WallTime now) {
  const NameSet struck(nodes.begin(), nodes.end());
  Changes changes;
  for (const auto& ledger : reservations) {
    if (!is_our_reservation(ledger)) continue;
    Names rest = ledger.nodes;
    if (std::erase_if(rest, [&](const auto& node) { return struck.contains(node); }) == 0) continue;
    // One that has started cannot be changed.
    if (rest.empty() || ledger.start <= now + 1s) {
      changes.push_back(delete_ledger(ledger.name));
    } else {
      changes.emplace_back(reserve(ledger.name, rest, ledger.start)).end = ledger.end;
    }
  }
  return changes;
}

void foresee(std::vector<Reservation>& reservations, const Changes& changes) {
  for (const auto& change : changes) {
    if (change.kind == Change::Kind::reserve && change.node.empty()) {
      const auto old = std::ranges::find(reservations, change.reservation, &Reservation::name);
      if (old != reservations.end()) old->end = change.end;
      continue;
    }
    std::erase_if(reservations, [&](const auto& old) { return old.name == change.reservation; });
    if (change.kind != Change::Kind::reserve) continue;
    reservations.push_back({.name = change.reservation,
                            .nodes = expand_hostlist(change.node),
                            .start = change.start,
                            .end = change.end});
  }
}

}  // namespace sharedio
