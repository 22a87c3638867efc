#include "common/sweep/routes.h"

#include <unordered_set>

namespace sharedio::sweep {
namespace {

std::set<std::size_t> adapters_of(const Names& nodes, const Plant& plant) {
  std::set<std::size_t> links;
  for (const auto& node : nodes) {
    const auto own = plant.links_of_node.find(node);
    if (own != plant.links_of_node.end()) links.insert(own->second.begin(), own->second.end());
  }
  return links;
}

unsigned lid_of(const Link& link, const Readings& readings) {
  const auto lid = readings.lids.find(link.lower.at.guid);
  return lid == readings.lids.end() ? 0 : lid->second;
}

}  // namespace

Router::Router(const Plant& plant, const Readings& readings, const Tables& tables)
    : plant_(plant), readings_(readings), tables_(tables), hops_(plant.fabric.switches.size()) {
  const auto add = [&](std::size_t link, const End& near, const End& far) {
    if (!near.is_switch) return;
    auto& ports = hops_[plant.fabric.index_of(near.at.guid)];
    ports.resize(std::max<std::size_t>(ports.size(), near.at.number + 1));
    ports[near.at.number] = {link, far.is_switch ? plant.fabric.index_of(far.at.guid) : SIZE_MAX};
  };
  for (std::size_t i = 0; i < plant.links.size(); ++i) {
    add(i, plant.links[i].lower, plant.links[i].upper);
    add(i, plant.links[i].upper, plant.links[i].lower);
  }
}

std::set<std::size_t> Router::links_between(const Names& from, const Names& to) const {
  std::set<std::size_t> used = adapters_of(from, plant_);
  std::set<std::size_t> starts;
  for (const auto i : used) starts.insert(plant_.fabric.index_of(plant_.links[i].upper.at.guid));
  // A route goes on alike from each switch that it has reached, so none is followed twice.
  std::vector<unsigned> last_lid(hops_.size());
  for (const auto target : adapters_of(to, plant_)) {
    const unsigned lid = lid_of(plant_.links[target], readings_);
    for (std::size_t chip : starts) {
      while (chip < tables_.size() && last_lid[chip] != lid && lid < tables_[chip].size()) {
        last_lid[chip] = lid;
        const std::size_t port = tables_[chip][lid];
        const Hop hop = port < hops_[chip].size() ? hops_[chip][port] : Hop();
        if (hop.link != SIZE_MAX) used.insert(hop.link);
        chip = hop.chip;
      }
    }
  }
  return used;
}

std::set<unsigned> blocks_of(const Names& nodes, const Plant& plant, const Readings& readings) {
  std::set<unsigned> blocks;
  for (const auto i : adapters_of(nodes, plant))
    blocks.insert(lid_of(plant.links[i], readings) / lids_per_block);
  return blocks;
}

bool needs_routes(const Flaw& flaw, const Plant& plant) {
  const Link* link = flaw.ends.empty() ? nullptr : plant.link_from(flaw.ends.front().at);
  return link != nullptr && link->kind == Link::Kind::uplink && flaw.codes.front() != "missing";
}

void add_jobs(Flaws& flaws, const std::vector<Job>& jobs, const Plant& plant,
              const Readings& readings, const Tables& tables) {
  const Router router(plant, readings, tables);
  std::vector<std::unordered_set<std::string_view>> behind;
  behind.reserve(flaws.size());
  for (const auto& flaw : flaws) behind.emplace_back(flaw.nodes.begin(), flaw.nodes.end());
  for (const auto& job : jobs) {
    if (job.nodes.size() < 2 || job.state != JobState::running) continue;
    const auto used = router.links_between(job.nodes, tables.empty() ? Names() : job.nodes);
    for (std::size_t i = 0; i < flaws.size(); ++i) {
      const auto inside =
          std::ranges::count_if(job.nodes, [&](auto& node) { return behind[i].contains(node); });
      const bool crosses = !tables.empty() && needs_routes(flaws[i], plant)
                               ? used.contains(plant.link_at.at(flaws[i].ends.front().at))
                               : inside > 0 && inside < std::ssize(job.nodes);
      if (crosses) flaws[i].jobs.push_back(job.id);
    }
  }
}

}  // namespace sharedio::sweep
