#include "common/cli/fabric/inspection.h"

#include "common/cli/selection.h"
#include "common/cli/topology/site.h"
#include "common/core/node_index.h"
#include "common/os/file.h"
#include "common/os/machine.h"
#include "common/topology/dump.h"
#include "common/topology/name_map.h"

namespace sharedio::sweep {
namespace {

topology::Fabric read_saved(const std::string& path) {
  return topology::read_dump(read_input(path, topology::max_dump_size), input_name(path));
}

// The cable of a node that sleeps is not missing.
void spare_sleepers(Flaws& flaws, const SlurmView& view) {
  const NodeIndex index = index_nodes(view);
  std::erase_if(flaws, [&](const Flaw& flaw) {
    return flaw.codes == Names{"missing"} && !flaw.nodes.empty() &&
           std::ranges::all_of(flaw.nodes, [&](const std::string& node) {
             return index.contains(node) && index.at(node)->powered_down;
           });
  });
}

void find_jobs(Inspection& found, const Sweeper* sweeper) {
  std::string error;
  const auto view = read_if_slurm_answers({.all_nodes = true, .jobs = true}, error);
  if (!view) return found.skipped.push_back("the jobs: " + error);
  Names busy;
  for (const auto& job : view->jobs.value()) {
    if (job.nodes.size() > 1) busy.insert(busy.end(), job.nodes.begin(), job.nodes.end());
  }
  const bool routes = sweeper != nullptr && !busy.empty() &&
                      std::ranges::any_of(found.flaws, [&](const Flaw& flaw) {
                        return needs_routes(flaw, found.plant);
                      });
  add_jobs(found.flaws, view->jobs.value(), found.plant, found.readings,
           routes ? sweeper->read_tables(busy, found.plant, found.readings, found.gaps) : Tables());
}

}  // namespace

Inspection inspect_fabric(const InspectionOptions& options, const Config& config) {
  const Sweeper sweeper(options.port, std::chrono::seconds(options.timeout));
  const bool is_live = options.from.empty();
  Inspection found;
  Readings& readings = found.readings;
  std::optional<SlurmView> view;
  const auto look = [&](bool asks_slurm) {
    topology::Fabric fabric = is_live ? sweeper.discover(readings) : read_saved(options.from);
    for (const auto& path : options.name_maps)
      apply_name_map(fabric, read_file(path, topology::max_name_map_size), path);
    found.gaps = fabric.gaps;
    std::string error;
    if (asks_slurm) view = read_if_slurm_answers({.all_nodes = true}, error);
    if (!error.empty()) found.skipped.push_back("Slurm's nodes and jobs: " + error);
    auto selection = selection_for(config.trays, view ? view->nodes : std::vector<Node>());
    selection.suffixes = options.suffixes;
    found.plant = make_plant(std::move(fabric), selection);
  };
  look(options.asks_slurm);
  if (!is_live) found.skipped.emplace_back("counters, ports' states and routes: a dump has none");
  if (is_live && options.watch > 0) {
    CounterMap earlier = sweeper.read_counters(found.plant, readings, found.gaps);
    sleep_for(std::chrono::seconds(options.watch));
    look(false);
    readings.earlier = std::move(earlier);
    readings.interval = std::chrono::seconds(options.watch);
  }
  if (is_live) readings.counters = sweeper.read_counters(found.plant, readings, found.gaps);
  found.flaws = examine(found.plant, readings, options.baseline);
  if (view) spare_sleepers(found.flaws, *view);
  if (view && !found.flaws.empty()) find_jobs(found, is_live ? &sweeper : nullptr);
  return found;
}

}  // namespace sharedio::sweep
