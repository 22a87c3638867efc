// A tray's steps up to its reboot.
#include <fmt/core.h>

#include <algorithm>

#include "common/core/backfill.h"
#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/roll/roll_record.h"
#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

constexpr std::chrono::seconds daemon_patience = 10s;
// Slurm looks at ResumeTimeout every 30 s.
constexpr std::chrono::seconds timeout_delay = 30s;

std::string with_reason(const std::string& text, const RollRules& rules) {
  return rules.reason.empty() ? text : fmt::format("{}: {}", text, rules.reason);
}

void drop_reservation(const TrayFacts& tray, Changes& changes) {
  if (tray.reservation == nullptr) return;
  changes.push_back({.kind = Kind::unreserve, .reservation = tray.reservation->name});
}

void release_drains(const TrayFacts& tray, const RollRound& round, Changes& changes) {
  for (const auto& facts : tray.nodes) {
    if (!facts.top || facts.top->cause != Cause::roll) continue;
    const Node& node = *facts.node;
    const auto report = round.links.find(node.name);
    const bool silent = report != round.links.end() && report->second.silent_for;
    if (silent || (node.down && !node.reboot_issued) || node.powered_down) {
      std::ranges::copy(undo_record(node, *facts.roll), std::back_inserter(changes));
    } else {
      const auto text = node.name + " returns once its link is good";
      changes.push_back(put_record(node.name, released(*facts.roll, text)));
    }
  }
}

Record drain_record(const TrayFacts& tray, const Node& node, const RollRound& round) {
  const Job* job = tray.last_job();
  const auto text = job == nullptr ? fmt::format("roll due: {} waits until {} is empty", node.name,
                                                 compress_hostlist(tray.names))
                                   : fmt::format("roll due: {} waits for job {} on {}", node.name,
                                                 job->id, compress_hostlist(job->nodes));
  return on_top_of(node, {.cause = Cause::roll,
                          .text = with_reason(text, round.rules),
                          .until = round.now + round.rules.lease});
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

Move give_back(const TrayFacts& tray, const RollRound& round, TrayState state, std::string detail) {
  Move move{.state = state, .detail = std::move(detail)};
  release_drains(tray, round, move.changes);
  drop_reservation(tray, move.changes);
  return move;
}

std::optional<Move> await_daemons(const TrayFacts& tray, const RollRound& round, TrayState state) {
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
      return give_back(tray, round, TrayState::skipped, move.detail);
    }
  }
  return answered ? std::nullopt : std::optional(move);
}

Move keep_reserved(const TrayFacts& tray, const RollRound& round, WallTime start) {
  Move move = waiting(tray, TrayState::reserved);
  if (tray.reservation == nullptr || tray.reservation->start != start) {
    // One that has started cannot be moved.
    if (tray.reservation != nullptr && tray.reservation->start <= round.now + 1s) {
      drop_reservation(tray, move.changes);
    }
    move.changes.push_back(reserve(roll_reservation_name(tray.names.front()), tray.names, start));
  }
  release_drains(tray, round, move.changes);
  return move;
}

bool needs_renewal(const NodeFacts& node, const RollRound& round) {
  // The time of a rebooting node's reason tells `sharedio wait` how long it has.
  return node.top && node.top->cause == Cause::roll && node.top->stage != Stage::failed &&
         !node.node->boot_awaited() && node.top->until <= round.now + round.rules.lease / 2;
}

Change reboot_node(const NodeFacts& node, const RollRound& round) {
  const std::string& name = node.node->name;
  const RollRules& rules = round.rules;
  const auto report = round.links.find(name);
  Record record = node.roll.value();
  record.stage = Stage::resetting;
  record.text =
      text_with_rate("rolling: " + name, report == round.links.end() ? 0 : report->second.gigabits,
                     with_reason(node.rebooted ? "waits for its tray" : "reboots", rules));
  record.next = rules.next;
  record.cycled = true;
  record.until = round.now + rules.resume_timeout + timeout_delay + rules.lease;
  if (node.rebooted) return put_record(name, record);
  // With no next state the drain outlasts the boot, so no job starts before the check.
  return {.kind = Kind::reboot, .node = name, .reason = format_record(record)};
}

Move keep_draining(const TrayFacts& tray, const RollRound& round) {
  Move move = waiting(tray, TrayState::draining);
  bool closed = true;
  bool registered = true;
  for (const auto& facts : tray.nodes) {
    const Node& node = *facts.node;
    if (!facts.unfit.empty()) {
      // A client that has gone DOWN meanwhile is left as it is.
      if (facts.roll && !facts.has_request()) {
        std::ranges::copy(undo_record(node, *facts.roll), std::back_inserter(move.changes));
        closed = false;
      }
      continue;
    }
    const bool held = facts.roll && node.drained();
    closed = closed && held && !facts.reboots();
    registered = registered && !node.not_responding && !facts.boot_is_unknown();
    if (facts.reboots() && !facts.roll) continue;
    if (facts.has_request() || node.boot_awaited()) continue;
    const Record record = drain_record(tray, node, round);
    if (!held || needs_renewal(facts, round) || facts.roll->text != record.text) {
      move.changes.push_back(put_record(node.name, record));
    }
  }
  drop_reservation(tray, move.changes);
  // Jobs count only as read after the drain.
  if (closed && round.rules.force) move.victims = tray.jobs;
  if (!closed || !tray.empty()) return move;

  if (auto wait = await_daemons(tray, round, TrayState::draining)) {
    if (wait->state == TrayState::draining) wait->changes = std::move(move.changes);
    return *wait;
  }
  if (!registered) {
    move.detail = "slurmd to report to Slurm";
    return move;
  }
  move = {.state = TrayState::rebooting};
  for (const auto& facts : tray.nodes) {
    if (facts.unfit.empty()) move.changes.push_back(reboot_node(facts, round));
  }
  drop_reservation(tray, move.changes);
  return move;
}

}  // namespace sharedio
