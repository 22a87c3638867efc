// A tray's steps up to its reboot.
#include <fmt/core.h>

#include <algorithm>

#include "common/core/backfill.h"
#include "common/core/hostlist.h"
#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

constexpr std::chrono::seconds daemon_patience = 10s;

std::string with_reason(const std::string& text, const RollRules& rules) {
  return rules.reason.empty() ? text : fmt::format("{}: {}", text, rules.reason);
}

void drop_reservation(const TrayFacts& tray, Changes& changes) {
  if (tray.reservation == nullptr) return;
  changes.push_back({.kind = Kind::unreserve, .reservation = tray.reservation->name});
}

Claim waiting_claim(const TrayFacts& tray, const RollRules& rules) {
  const Job* job = tray.last_job();
  const auto text =
      job == nullptr
          ? fmt::format("waits until {} is empty", compress_hostlist(tray.names))
          : fmt::format("waits for job {} on {}", job->id, compress_hostlist(job->nodes));
  Claim claim{.stage = ClaimStage::waiting, .text = with_reason(text, rules)};
  // A client that has gone DOWN meanwhile is left as it is.
  for (const auto& facts : tray.nodes) {
    if (facts.unfit.empty()) claim.nodes.push_back(facts.node->name);
  }
  return claim;
}

}  // namespace

std::optional<WallTime> reservation_start(const TrayFacts& tray, const TrayMemory& memory,
                                          const RollRules& rules, WallTime now) {
  if (!rules.backfill || rules.force || memory.no_backfill) return std::nullopt;
  return backfill_start(tray.names, tray.jobs, tray.others_reservations, now);
}

Move waiting(const TrayFacts& tray, TrayState state) {
  const Job* job = tray.last_job();
  if (job == nullptr) return {.state = state};
  return {.state = state,
          .detail =
              fmt::format("job {} of {} on {}{}", job->id, job->user, compress_hostlist(job->nodes),
                          job->end == WallTime{} ? ", with no end in sight" : ""),
          .until = job->end};
}

Move give_back(const TrayFacts& tray, TrayState state, std::string detail) {
  Move move{.state = state, .detail = std::move(detail)};
  drop_reservation(tray, move.changes);
  return move;
}

std::optional<Move> await_daemons(const TrayRound& at, TrayState state) {
  const auto& [tray, memory, round, claim] = at;
  Move move = waiting(tray, state);
  bool answered = true;
  for (const auto& facts : tray.nodes) {
    if (!facts.unfit.empty()) continue;
    const std::string& name = facts.node->name;
    move.to_ask.push_back(name);
    const auto report = round.links.find(name);
    answered = answered && report != round.links.end() && !report->second.silent_for;
    if (report == round.links.end() || !report->second.silent_for) continue;
    move.detail = fmt::format("the daemon of {} does not answer ({})", name, report->second.fault);
    move.until = {};
    if (*report->second.silent_for >= daemon_patience) {
      return give_back(tray, TrayState::skipped, move.detail);
    }
  }
  return answered ? std::nullopt : std::optional(move);
}

Move keep_reserved(const TrayRound& at, WallTime start) {
  const auto& [tray, memory, round, claim] = at;
  Move move = waiting(tray, TrayState::reserved);
  if (tray.reservation == nullptr || tray.reservation->start != start) {
    // One that has started cannot be moved.
    if (tray.reservation != nullptr && tray.reservation->start <= round.now + 1s) {
      drop_reservation(tray, move.changes);
    }
    move.changes.push_back(reserve(roll_reservation_name(tray.names.front()), tray.names, start));
  }
  return move;
}

Move keep_draining(const TrayRound& at) {
  const auto& [tray, memory, round, claim] = at;
  Move move = waiting(tray, TrayState::draining);
  move.claim = waiting_claim(tray, round.rules);
  drop_reservation(tray, move.changes);
  bool closed = claim && claim->nodes == move.claim->nodes;
  bool registered = true;
  for (const auto& facts : tray.nodes) {
    if (!facts.unfit.empty()) continue;
    closed = closed && facts.top && facts.node->drained() && !facts.reboots();
    registered = registered && !facts.node->not_responding && !facts.boot_is_unknown();
  }
  // Jobs count only as read after the drain.
  if (closed && round.rules.force) move.victims = tray.jobs;
  if (!closed || !tray.empty()) return move;

  if (auto wait = await_daemons(at, TrayState::draining)) {
    if (wait->state != TrayState::draining) return *wait;
    std::tie(move.detail, move.to_ask) = std::tie(wait->detail, wait->to_ask);
    return move;
  }
  if (!registered) {
    move.detail = "slurmd to report to Slurm";
    return move;
  }
  move.state = TrayState::rebooting;
  move.claim->stage = ClaimStage::sealed;
  move.claim->text = with_reason("reboots with its tray", round.rules);
  for (const auto& facts : tray.nodes) {
    if (!facts.unfit.empty()) continue;
    move.claim->rates.push_back(round.links.at(facts.node->name).gigabits);
    if (!facts.rebooted) move.to_reboot.push_back(facts.node->name);
  }
  return move;
}

}  // namespace sharedio
