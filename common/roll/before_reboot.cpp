// A tray's moves until its work begins.
#include <fmt/core.h>

#include <algorithm>

#include "common/core/hostlist.h"
#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

constexpr std::chrono::seconds daemon_patience = 10s;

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

// The tray is drained and empty, and its daemons answer.
Move begin_work(const TrayRound& at, Move move) {
  Claim& claim = move.claim.value();
  claim.stage = ClaimStage::sealed;
  claim.text = with_reason("reboots with its tray", at.round.rules);
  for (const auto& facts : at.tray.nodes) {
    if (!facts.unfit.empty()) continue;
    claim.rates.push_back(at.round.links.at(facts.node->name).gigabits);
    if (!facts.rebooted) move.to_reboot.push_back(facts.node->name);
  }
  move.state = TrayState::rebooting;
  return at.round.rules.steps.empty() ? move : follow_steps({at.tray, at.memory, at.round, claim});
}

}  // namespace

std::string with_reason(const std::string& text, const RollRules& rules) {
  return rules.reason.empty() ? text : fmt::format("{}: {}", text, rules.reason);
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

std::optional<Move> await_daemons(const TrayRound& at, TrayState state) {
  const RollRound& round = at.round;
  Move move = waiting(at.tray, state);
  bool answered = true;
  for (const auto& facts : at.tray.nodes) {
    if (!facts.unfit.empty() || facts.node->powered_down) continue;
    const std::string& name = facts.node->name;
    move.to_ask.push_back(name);
    const auto report = round.links.find(name);
    answered = answered && report != round.links.end() && !report->second.silent_for;
    if (report == round.links.end()) continue;
    if (report->second.is_old && !round.rules.steps.empty())
      return give_back(TrayState::skipped, name + " runs sharediod 0.1.0, which knows no steps");
    if (!report->second.silent_for) continue;
    move.detail = fmt::format("the daemon of {} does not answer ({})", name, report->second.fault);
    move.until = {};
    if (*report->second.silent_for >= daemon_patience)
      return give_back(TrayState::skipped, move.detail);
  }
  return answered ? std::nullopt : std::optional(move);
}

Move keep_draining(const TrayRound& at) {
  const auto& [tray, memory, round, claim, rival] = at;
  Move move = waiting(tray, TrayState::draining);
  move.claim = waiting_claim(tray, round.rules);
  bool closed = claim && claim->nodes == move.claim->nodes;
  bool registered = true;
  Names asleep;
  for (const auto& facts : tray.nodes) {
    if (!facts.unfit.empty()) continue;
    closed = closed && facts.top && facts.node->drained() && !facts.reboots();
    registered = registered && !facts.node->not_responding && !facts.boot_is_unknown();
    if (facts.node->powered_down) asleep.push_back(facts.node->name);
  }
  if (!round.rules.window.is_open(round.now)) {
    if (tray.empty()) move.detail = "the window";
    return move;
  }
  // Jobs count only as read after the drain.
  if (closed && round.rules.force) move.victims = tray.jobs;
  if (!closed || !tray.empty()) return move;
  if (!asleep.empty()) {
    move.detail = compress_hostlist(asleep) + " to wake";
    move.to_wake = std::move(asleep);
    return move;
  }

  if (auto wait = await_daemons(at, TrayState::draining)) {
    if (wait->state != TrayState::draining) return *wait;
    std::tie(move.detail, move.to_ask) = std::tie(wait->detail, wait->to_ask);
    return move;
  }
  if (!registered) {
    move.detail = "slurmd to report to Slurm";
    return move;
  }
  return begin_work(at, std::move(move));
}

}  // namespace sharedio
