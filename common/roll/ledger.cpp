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

Change delete_ledger(const std::string& name) {
  return {.kind = Change::Kind::unreserve, .reservation = name};
}

}  // namespace

WallTime ledger_began(const Reservation& ledger) { return ledger.start - ledger_lead; }

Names spent_ledgers(const SlurmView& view, WallTime quiet_since) {
  Names spent;
  for (const auto& ledger : view.reservations.value()) {
    if (!is_ledger(ledger.name)) continue;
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
      if (node.boot_time > ledger_began(ledger)) return node.boot_time > quiet_since;
      return !node.down && !node.powered_down && !node.future;
    });
    if (!live) spent.push_back(ledger.name);
  }
  return spent;
}

Changes enrol(const Names& nodes, const SlurmView& view, WallTime now) {
  const Names spent = spent_ledgers(view, now - ledger_grace);
  Changes changes;
  for (const auto& name : spent) changes.push_back(delete_ledger(name));

  NameSet fresh(nodes.begin(), nodes.end());
  for (const auto& ledger : view.reservations.value()) {
    if (!is_ledger(ledger.name) || contains(spent, ledger.name)) continue;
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
  const auto name = fmt::format("{}{}_{}", ledger_prefix, began.time_since_epoch().count(),
                                members.empty() ? "" : members.front());
  changes.push_back(reserve(name, members, began + ledger_lead));
  return changes;
}

Changes strike_off(const Names& nodes, const std::vector<Reservation>& reservations) {
  const NameSet struck(nodes.begin(), nodes.end());
  Changes changes;
  for (const auto& ledger : reservations) {
    if (!is_ledger(ledger.name)) continue;
    Names rest = ledger.nodes;
    if (std::erase_if(rest, [&](const auto& node) { return struck.contains(node); }) == 0) continue;
    changes.push_back(rest.empty() ? delete_ledger(ledger.name)
                                   : reserve(ledger.name, rest, ledger.start));
  }
  return changes;
}

void foresee(std::vector<Reservation>& reservations, const Changes& changes) {
  for (const auto& change : changes) {
    std::erase_if(reservations, [&](const auto& old) { return old.name == change.reservation; });
    if (change.kind != Change::Kind::reserve) continue;
    reservations.push_back({.name = change.reservation,
                            .nodes = expand_hostlist(change.node),
                            .start = change.start,
                            .end = change.end});
  }
}

}  // namespace sharedio
