#include "common/sweep/examine.h"

#include <fmt/core.h>

#include <set>

namespace sharedio::sweep {
namespace {

constexpr std::size_t max_named_ends = 4;
constexpr unsigned disabled = 3;
constexpr unsigned link_up = 5;

std::string state_of(const OddPort& port) {
  if (port.physical != link_up) return "its link does not finish training";
  return fmt::format("its link is up, but the port stays {}", port.state == 3 ? "ARMED" : "INIT");
}

// A baseline knows what lies beyond the port. Returns whether a flaw has it.
bool note_hung(SwitchPort port, Flaws& flaws) {
  const auto flaw = std::ranges::find_if(
      flaws, [&](const Flaw& known) { return std::ranges::count(known.ends, port, &End::at) > 0; });
  if (flaw == flaws.end()) return false;
  flaw->codes = {"silent"};
  const End& device = flaw->ends[flaw->ends.front().at == port ? 1 : 0];
  flaw->seen = device.name + " has a link, but does not answer";
  flaw->next = "read its log, and restart it";
  return true;
}

void examine_ports(const Plant& plant, const Readings& readings, Flaws& flaws) {
  Flaw silent{.codes = {"silent"},
              .seen = "each has a link, but the switch or adapter beyond does not answer",
              .next = "follow each cable, or use --against to have them named; restart what hangs"};
  for (const auto& port : readings.odd_ports) {
    if (!plant.has_switch(port.at.guid)) continue;
    const End end = plant.end_at(port.at);
    const Link* link = plant.link_from(port.at);
    constexpr const char* unstick = "read the subnet manager's log, and reseat the cable";
    if (link != nullptr) {
      if (!readings.lids.empty())
        flaws.push_back(flaw_of(plant, *link, "stuck", state_of(port), unstick));
    } else if (port.physical == link_up) {
      if (!note_hung(port.at, flaws)) silent.ends.push_back(end);
    } else if (port.physical == disabled) {
      flaws.push_back({{"disabled"},
                       {end},
                       "the port is disabled",
                       fmt::format("if it should carry traffic: ibportstate {} enable",
                                   readings.address_of(port.at))});
    } else {
      flaws.push_back({{"stuck"}, {end}, state_of(port), "reseat the cable, and then swap it"});
    }
  }
  if (!silent.ends.empty()) flaws.push_back(std::move(silent));
  if (readings.lids.empty() && !readings.odd_ports.empty())
    flaws.push_back({{"no-manager"}, {}, "no port has a LID", "start a subnet manager"});
}

// A flaw that has a port of an earlier one becomes a part of that.
Flaws merged(Flaws flaws) {
  Flaws kept;
  std::map<SwitchPort, std::size_t> places;
  for (auto& flaw : flaws) {
    const auto known = std::ranges::find_if(
        flaw.ends, [&](const End& end) { return end.at.number != 0 && places.contains(end.at); });
    if (known == flaw.ends.end()) {
      for (const auto& end : flaw.ends) places[end.at] = kept.size();
      kept.push_back(std::move(flaw));
      continue;
    }
    Flaw& first = kept[places.at(known->at)];
    if (first.is_old && !flaw.is_old) std::swap(first, flaw);
    if (!contains(first.codes, flaw.codes.front())) first.codes.push_back(flaw.codes.front());
    if (!contains(first.seen, flaw.seen)) first.seen += "; " + flaw.seen;
  }
  return kept;
}

}  // namespace

std::string Flaw::place() const {
  Names names;
  for (std::size_t i = 0; i < std::min(ends.size(), max_named_ends); ++i)
    names.push_back(describe(ends[i]));
  if (ends.size() > max_named_ends)
    names.push_back(fmt::format("{} more", ends.size() - max_named_ends));
  if (codes.front() == "uplinks") return names.front();
  const bool is_cable =
      ends.size() == 2 && ends.front().at.number != 0 && codes.front() != "silent";
  return names.empty() ? "the fabric" : join(names, is_cable ? " - " : ", ");
}

Flaws examine(const Plant& plant, const Readings& readings, const Cabling* baseline) {
  Flaws flaws = baseline != nullptr ? examine_cabling(plant, *baseline) : Flaws();
  const auto add = [&](Flaws more) { std::ranges::move(more, std::back_inserter(flaws)); };
  examine_ports(plant, readings, flaws);
  add(examine_shape(plant, flaws));
  add(examine_rates(plant));
  add(examine_counters(plant, readings));
  flaws = merged(std::move(flaws));
  std::ranges::stable_sort(flaws, {}, &Flaw::is_old);
  return flaws;
}

}  // namespace sharedio::sweep
