#include "common/cli/diagnose/stress_plan.h"

#include <fmt/core.h>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/fabric/discovery.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// One pair fills a cable. A few more make up for a slow node.
constexpr std::size_t pairs_across = 4;

std::size_t find_cable(const std::string& word, const sweep::Plant& plant) {
  const auto colon = word.rfind(':');
  const std::string name = lower(trim(word.substr(0, colon)));
  const auto number = parse_number<unsigned>(trim(word.substr(colon + 1)));
  for (const auto& [port, link] : plant.link_at) {
    if (port.number == number && plant.has_switch(port.guid) &&
        (lower(plant.end_at(port).name) == name || fmt::format("{:#018x}", port.guid) == name))
      return link;
  }
  throw InputError(fmt::format("--cable takes SWITCH:PORT, and the fabric has no cable at '{}'",
                               printable(word, 80)));
}

}  // namespace

std::vector<Round> rounds_by_island(const Names& nodes, const Config& config) {
  // A node's island is the largest switch above it. A job may span blocks.
  std::map<std::string, std::pair<std::size_t, std::string>> tops;
  for (const auto& unit : slurm_topology()) {
    const Names below = unit.nodes.empty() ? Names() : expand_hostlist(unit.nodes);
    for (const auto& node : unit.is_block ? Names() : below)
      tops[node] = std::max(tops[node], {below.size(), unit.name});
  }
  std::map<std::string, Names> islands;
  for (const auto& node : nodes) islands[tops[node].second].push_back(node);
  std::vector<Round> rounds;
  for (const auto& [top, members] : islands)
    std::ranges::move(plan_rounds(members, config), std::back_inserter(rounds));
  return rounds;
}

Round round_across(const std::string& cable, const std::string& port, const Names& nodes,
                   const Config& config, const SlurmView& view) {
  const Sweeper sweeper(port, 10min);
  sweep::Readings readings;
  const auto plant =
      sweep::make_plant(sweeper.discover(readings), sweep::selection_for(config.trays, view.nodes));
  const std::size_t wanted = find_cable(cable, plant);
  Names gaps;
  const auto tables = sweeper.read_tables(nodes, plant, readings, gaps);
  const sweep::Router router(plant, readings, tables);
  const Names behind = plant.nodes_behind(plant.links[wanted]);
  std::set<std::string> free(nodes.begin(), nodes.end());
  std::set<std::string> far = free;
  for (const auto& node : behind) far.erase(node);
  Round round;
  for (const auto& near : behind) {
    if (!free.contains(near) || round.size() == pairs_across) continue;
    const auto partner = std::ranges::find_if(far, [&](const std::string& other) {
      return router.links_between({near}, {other}).contains(wanted) ||
             router.links_between({other}, {near}).contains(wanted);
    });
    if (partner == far.end()) continue;
    round.emplace_back(near, *partner);
    far.erase(partner);
  }
  if (round.empty())
    throw std::runtime_error("no route between two of these nodes crosses that cable");
  return round;
}

}  // namespace sharedio
