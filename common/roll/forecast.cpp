#include "common/roll/forecast.h"

#include <algorithm>

namespace sharedio {
namespace {

std::chrono::seconds idle_time(const TrayFacts& tray, const Move& move) {
  std::chrono::seconds idle{};
  for (const auto& node : tray.nodes) {
    if (node.unfit.empty()) idle += move.turn - std::clamp(node.free_at, move.idle_from, move.turn);
  }
  return idle;
}

}  // namespace

std::vector<Forecast> forecast(const std::vector<TrayFacts>& trays,
                               std::vector<TrayMemory> memories, const RollRules& rules,
                               const SlurmView& view, WallTime now) {
  using enum TrayState;
  for (auto& memory : memories) memory.is_current = memory.is_current.value_or(false);
  const LinkReports none;
  auto moves = decide_roll(trays, memories,
                           {.rules = rules,
                            .links = none,
                            .now = now,
                            .other_rolls = claims_of_other_rolls(view, rules, now)});

  std::vector<Forecast> plan(trays.size());
  for (std::size_t i = 0; i < trays.size(); ++i) {
    Move& move = plan[i].move = std::move(moves[i]);
    plan[i].due = move.state == queued || move.state == reserved || move.state == draining;
    if (move.state != failed && move.claim && move.claim->stage == ClaimStage::failed) {
      move.state = failed;
      move.detail = "another check";
    }
    if (!plan[i].due || move.turn == unknown_time) continue;
    plan[i].reboot_at = move.turn;
    plan[i].idle = idle_time(trays[i], move);
  }
  return plan;
}

WallTime expected_end(const std::vector<Move>& moves) {
  WallTime end{};
  for (const auto& move : moves) {
    if (!is_settled(move.state) && move.state != TrayState::failed)
      end = std::max(end, move.back_at);
  }
  return end;
}

std::vector<Job> jobs_past_deadline(const std::vector<TrayFacts>& trays,
                                    const std::vector<Forecast>& plan, const RollRules& rules) {
  std::map<JobId, Job> found;
  for (std::size_t i = 0; i < trays.size() && rules.deadline != unknown_time && !rules.force; ++i) {
    for (const auto& job : plan[i].due ? trays[i].jobs : std::vector<Job>()) {
      if (job.end != WallTime{} && rules.window.next_open(job.end) < rules.deadline) continue;
      const auto [entry, added] = found.emplace(job.id, job);
      if (!added) std::ranges::copy(job.nodes, std::back_inserter(entry->second.nodes));
    }
  }
  std::vector<Job> jobs;
  jobs.reserve(found.size());
  for (auto& entry : found) jobs.push_back(std::move(entry.second));
  return jobs;
}

}  // namespace sharedio
