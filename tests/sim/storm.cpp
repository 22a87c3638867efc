#include "tests/sim/storm.h"

#include <algorithm>
#include <numeric>

#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

constexpr int max_writes_a_second = 200;
constexpr std::chrono::seconds stage = 10min;  // At rest, then without links, then with them again.

struct Load {
  std::vector<int> reads = std::vector<int>(3 * stage.count() + 1);
  std::vector<int> writes = reads;
  int drained = 0;
  int returned = 0;
};

// Trays meet only in the controller's load, so each has a world of its own.
void add_tray(int tray, int nodes, Load& load) {
  World world({.nodes = {fmt::format("n{:05}", 2 * tray + 2), fmt::format("n{:05}", 2 * tray + 1)},
               .cluster_size = static_cast<std::size_t>(nodes),
               .link_stable_time = Settings().link_stable_time},
              Dice(tray), Tracing::none);
  world.at_each_request = [&](bool is_write) {
    ++(is_write ? load.writes : load.reads).at(world.clock.now() / 1s);
  };
  const auto count_drained = [&] {
    return static_cast<int>(std::ranges::count_if(world.slurm.nodes, &Node::drained));
  };
  world.clock.run_until(stage);
  for (int node = 0; node < world.size(); ++node) world.set_cable(node, false);
  world.clock.run_until(2 * stage);
  load.drained += count_drained();
  for (int node = 0; node < world.size(); ++node) world.set_cable(node, true);
  world.clock.run_until(3 * stage);
  load.returned += world.size() - count_drained();
}

// Returns the peak of the writes.
int report(const char* title, const Load& load, int stage_number) {
  const auto part = [&](const std::vector<int>& all) {
    const auto start = all.begin() + stage_number * stage.count();
    return std::vector<int>(start, start + stage.count());
  };
  const auto writes = part(load.writes);
  const auto last = std::find_if(writes.rbegin(), writes.rend(), [](int n) { return n > 0; });
  const int peak = std::ranges::max(writes);
  fmt::print("{}: {} writes in {} s; at most {} writes and {} reads a second\n", title,
             std::accumulate(writes.begin(), writes.end(), 0), writes.rend() - last, peak,
             std::ranges::max(part(load.reads)));
  return peak;
}

}  // namespace

bool run_storm(int nodes) {
  Load load;
  for (int tray = 0; tray < nodes / 2; ++tray) add_tray(tray, nodes, load);
  const int lost = report("links lost", load, 1);
  const int back = report("links back", load, 2);
  fmt::print("{} of {} nodes were drained, and {} returned\n", load.drained, nodes, load.returned);
  return std::max(lost, back) <= max_writes_a_second && load.drained == nodes &&
         load.returned == nodes;
}

}  // namespace sharedio::sim
