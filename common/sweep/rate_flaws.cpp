// A cable is slow if most of its peers are faster. An uplink's peers are the other uplinks at
// either end, if both switches can go faster. An adapter's are those on its leaf whose descriptions
// differ only in numbers.
#include <fmt/core.h>

#include "common/sweep/examine.h"
#include "common/topology/description.h"

namespace sharedio::sweep {
namespace {

// "n001 mlx5_0" and "n002 mlx5_0" are of one kind. Empty for an adapter with no name.
std::string kind_of(const End& end) {
  if (end.is_switch) return " ";
  const auto description = topology::read_description(end.name);
  if (description.kind != topology::Description::Kind::host) return {};
  std::string kind(description.host);
  std::erase_if(kind, [](char c) { return c >= '0' && c <= '9'; });
  return fmt::format("{} {}", kind, description.label);
}

using Peers = std::pair<SwitchId, std::string>;

std::vector<Peers> peers_of(const Link& link) {
  const bool is_loop = link.lower.at.guid == link.upper.at.guid;
  if (link.kind == Link::Kind::inside || is_loop || gigabits_of(link.rate) == 0) return {};
  if (link.kind == Link::Kind::uplink)
    return {{link.lower_switch, "up"}, {link.upper_switch, "down"}};
  const std::string kind = kind_of(link.lower);
  return kind.empty() ? std::vector<Peers>() : std::vector<Peers>{{link.upper_switch, kind}};
}

}  // namespace

double gigabits_of(std::string_view rate) {
  static const std::map<std::string_view, double> lanes{{"sdr", 2.5},  {"ddr", 5},   {"qdr", 10},
                                                        {"fdr10", 10}, {"fdr", 14},  {"edr", 25},
                                                        {"hdr", 50},   {"ndr", 100}, {"xdr", 200}};
  const auto times = rate.find_first_of("xX");
  const auto lane = lanes.find(lower(rate.substr(times + 1)));
  return lane == lanes.end() ? 0
                             : parse_number<int>(rate.substr(0, times)).value_or(0) * lane->second;
}

Flaws examine_rates(const Plant& plant) {
  std::map<Peers, std::map<std::string_view, std::size_t>> rates;
  std::vector<double> fastest(plant.heights.size());  // That each switch is seen to be able to.
  std::string_view wide;
  for (const auto& link : plant.links) {
    for (const auto& peers : peers_of(link)) ++rates[peers][link.rate];
    if (link.kind == Link::Kind::inside || gigabits_of(link.rate) == 0) continue;
    for (const SwitchId id :
         {link.upper_switch,
          link.kind == Link::Kind::uplink ? link.lower_switch : link.upper_switch})
      fastest[id] = std::max(fastest[id], gigabits_of(link.rate));
    if (!link.rate.starts_with("1x")) wide = link.rate;
  }
  Flaws flaws;
  for (const auto& link : plant.links) {
    const double own = gigabits_of(link.rate);
    std::string_view usual;
    bool is_able = true;
    std::size_t all_others = 0;
    for (const auto& peers : peers_of(link)) {
      std::size_t others = 0;
      std::size_t faster = 0;
      std::string_view better;
      for (const auto& [rate, count] : rates.at(peers)) {
        others += count - (rate == link.rate ? 1 : 0);
        if (gigabits_of(rate) <= own) continue;
        faster += count;
        better = rate;
      }
      all_others += others;
      if (2 * faster > others) usual = better;
      is_able = is_able && fastest[peers.first] > own;
    }
    // One or two may as well be newer. No cable is meant to have one lane.
    if (!is_able || all_others < 3) usual = {};
    if (usual.empty() && link.kind != Link::Kind::inside && link.rate.starts_with("1x"))
      usual = wide;
    if (usual.empty()) continue;
    flaws.push_back(flaw_of(plant, link, "slow",
                            fmt::format("it runs at {}, and its peers at {}", link.rate, usual),
                            "reseat the cable, and swap it if it stays slow"));
  }
  return flaws;
}

}  // namespace sharedio::sweep
