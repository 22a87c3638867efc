#include "daemon/sharedioctld/fabric_watch.h"

#include "common/config/config.h"
#include "common/fabric/discovery.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/slurm/slurm.h"
#include "daemon/sharedioctld/desk.h"

namespace sharedio {
namespace {

// A finding is an entry of each node behind it. One with more is that of its first alone.
constexpr std::size_t max_nodes_told = 256;

// A node's own cable comes and goes with its boots, and its daemon reports on that.
bool may_be_a_boot(const sweep::Flaw& flaw, const sweep::Plant& plant) {
  if (flaw.ends.empty()) return false;
  const sweep::End& lower = flaw.ends.front();
  const bool is_uplink = lower.is_switch && plant.has_switch(lower.at.guid) &&
                         plant.whole(plant.switch_of(lower.at.guid)).at.guid == lower.at.guid;
  return !is_uplink && contains(Names{"missing", "new", "stuck"}, flaw.codes.front());
}

}  // namespace

void FabricWatch::run() {
  for (std::optional<Uptime> last;; sleep_for(1s)) {
    const auto period = fleet_.get()->settings.controller.sweep_time;
    if (period == 0s || (last && now().uptime < *last + period)) continue;
    last = now().uptime;
    try {
      look();
      error_.clear();
    } catch (const std::exception& error) {
      if (std::exchange(error_, error.what()) != error.what())
        log("no sweep of the fabric: {}", error_);
    }
  }
}

void FabricWatch::look() {
  const Sweeper sweeper("", 10min);
  sweep::Readings readings;
  auto fabric = sweeper.discover(readings);
  auto plant = sweep::make_plant(
      std::move(fabric),
      sweep::selection_for(load_config(config_path_).trays, read_slurm({.all_nodes = true}).nodes));
  Names gaps;
  readings.counters = sweeper.read_counters(plant, readings, gaps);
  readings.earlier = std::move(counters_);
  readings.interval = std::chrono::ceil<std::chrono::seconds>(now().uptime - swept_);
  swept_ = now().uptime;
  counters_ = readings.counters;
  note(examine(plant, readings, cabling_ ? &*cabling_ : nullptr), plant);
  Leaves leaves = plant.leaves();
  leaves.insert(leaves_.get()->begin(), leaves_.get()->end());
  leaves_.set(std::move(leaves));
  cabling_ = std::move(plant.links);
}

void FabricWatch::note(const sweep::Flaws& flaws, const sweep::Plant& plant) {
  const WallTime time = now().wall;
  std::set<std::string> present;
  std::vector<Entry> entries;
  for (const auto& flaw : flaws) {
    if (flaw.is_old || may_be_a_boot(flaw, plant)) continue;
    const auto key = fmt::format("{}: {}", flaw.codes.front(), flaw.place());
    if (!present.insert(key).second || logged_.contains(key)) continue;
    log("the fabric: {}: {}", key, flaw.seen);
    Names nodes = flaw.nodes;
    if (nodes.empty() && !plant.links_of_node.empty())
      nodes.push_back(plant.links_of_node.begin()->first);
    if (nodes.size() > max_nodes_told) nodes.erase(nodes.begin() + 1, nodes.end());
    for (const auto& node : nodes) {
      entries.push_back({.id = fmt::format("fabric.{:08x}", stable_hash(key)),
                         .time = time,
                         .ended = time,
                         .nodes = {node},
                         .action = "fabric",
                         .reason = printable(flaw.place(), 200),
                         .result = printable(flaw.codes.front() + ": " + flaw.seen, 300)});
    }
  }
  if (!entries.empty()) take_entries(store_, std::move(entries), short_hostname());
  logged_ = std::move(present);
}

}  // namespace sharedio
