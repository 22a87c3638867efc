#include "common/roll/forecast.h"

#include <algorithm>
#include <queue>

#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

constexpr WallTime unknown = WallTime::max();

// Nodes stay at work until their tray has its turn.
std::chrono::seconds idle_time(const TrayFacts& tray, WallTime turn, WallTime reboot) {
  std::chrono::seconds idle{};
  for (const auto& node : tray.nodes) {
    if (node.unfit.empty()) idle += reboot - std::clamp(node.free_at, turn, reboot);
  }
  return idle;
}

}  // namespace

std::vector<Forecast> forecast(const std::vector<TrayFacts>& trays, const RollRules& rules,
                               WallTime now) {
  using enum TrayState;
  const LinkReports none;
  auto moves = decide_roll(trays, std::vector<TrayMemory>(trays.size()), {rules, none, now});

  std::vector<Forecast> plan(trays.size());
  std::vector<std::pair<WallTime, std::size_t>> line;
  // When each place under the limit is free. A failed tray keeps its place.
  std::priority_queue<WallTime, std::vector<WallTime>, std::greater<>> places;
  for (std::size_t i = 0; i < trays.size(); ++i) {
    const TrayState state = moves[i].state;
    plan[i] = {.move = std::move(moves[i]),
               .due = state == queued || state == reserved || state == draining};
    if (plan[i].due) line.emplace_back(rules.force ? now : trays[i].empty_at(now), i);
    const auto& claim = plan[i].move.claim;
    const bool held = claim && claim->stage == ClaimStage::failed;
    if (held || state == failed) {
      if (state != failed) plan[i].move.detail = "another check";
      plan[i].move.state = failed;
      places.push(unknown);
    } else if (state == rebooting || state == checking) {
      places.push(now + rules.outage_time);
    }
  }
  while (places.size() > rules.max_trays) places.pop();
  while (places.size() < std::min(rules.max_trays, trays.size())) places.push(now);

  std::ranges::sort(line);
  for (const auto& [empty_at, i] : line) {
    const WallTime turn = places.top();
    const WallTime reboot = std::max(turn, empty_at);
    places.pop();
    places.push(reboot == unknown ? unknown : reboot + rules.outage_time);
    plan[i].backfills = reservation_start(trays[i], {}, rules, now).has_value();
    if (reboot == unknown) continue;
    plan[i].reboot_at = reboot;
    plan[i].idle = idle_time(trays[i], turn, reboot);
  }
  return plan;
}

}  // namespace sharedio
