#include "common/health/drops.h"

#include <fmt/core.h>

#include <algorithm>

namespace sharedio {
namespace {

constexpr double loaded_share = 0.1;  // Of the link's rate.
// A suspect is named if it is this strong, leads the next by this much, and has this many drops.
constexpr double least_strength = 0.6;
constexpr double least_lead = 0.25;
constexpr std::size_t least_drops = 3;
constexpr std::uint64_t least_samples = 10;
// Without port events a drop shows up to a second late.
constexpr std::chrono::seconds same_moment = 1s;

struct Suspect {
  const char* name;
  std::size_t count;
  std::string circumstance;
  const char* cause;
  const char* next;
  double usual = 0;  // The share of all time in which the circumstance holds.

  // What is always so says less about the moments at which the link drops.
  double strength(std::size_t drops) const {
    return static_cast<double>(count) / static_cast<double>(drops) * (1 - usual / 2);
  }
};

std::vector<Suspect> suspects_in(const DropTally& tally, int hot_celsius) {
  const bool knows_usual = tally.samples >= least_samples;
  const double usually_hot =
      knows_usual ? static_cast<double>(tally.hot_samples) / static_cast<double>(tally.samples) : 0;
  std::string heat = fmt::format("at {} C or more", hot_celsius);
  if (knows_usual) heat += fmt::format(" (it is that hot {:.0f}% of the time)", 100 * usually_hot);
  return {
      {"partner", tally.partner, "with an unplanned reboot of the host",
       "the host crashes or is reset outside Slurm, which resets the adapter",
       "read the host's BMC and kernel logs; reboot hosts with scontrol reboot"},
      {"failover", tally.failover,
       fmt::format("within {} s of a failover", failover_margin.count()),
       "the subnet manager fails over, and the new master configures the ports afresh",
       "run two subnet managers only, on machines that run no jobs, with different priorities"},
      {"together", tally.together, "at the same moment as a drop on another tray",
       "something that these trays share: a switch, its power, or a bundle of cables",
       "find their switch with sharedio topology, and read its log"},
      {"cable", tally.cable, "with rising cable errors",
       "a bad signal: the cable, a connector or a transceiver",
       "swap the cable for one that the vendor lists, then run sharedio clear and sharedio stress "
       "on the node"},
      {"heat", tally.hot, heat, "the adapter overheats",
       "check the flow of air or water over the adapter, and its heat sink", usually_hot},
  };
}

bool is_in_company(WallTime time, const DropTimes& times, const std::string& tray) {
  return std::any_of(
      times.lower_bound(time - same_moment), times.upper_bound(time + same_moment),
      [&](const auto& entry) { return entry.second.size() > entry.second.count(tray); });
}

}  // namespace

void DropTally::add(const DropTally& more) {
  for (const auto count :
       {&DropTally::drops, &DropTally::hot, &DropTally::failover, &DropTally::cable,
        &DropTally::partner, &DropTally::together, &DropTally::loaded}) {
    this->*count += more.*count;
  }
  samples += more.samples;
  hot_samples += more.hot_samples;
  last = std::max(last, more.last);
}

DropTally tally_drops(const History& history, const PortHistory& port, int hot_celsius,
                      WallTime since, const DropTimes& times, const std::string& tray) {
  DropTally tally{.samples = port.samples, .hot_samples = port.hot_samples};
  for (const auto& event : history.events) {
    if (!event.is_unplanned_drop() || event.port != port.port.name() || event.time < since)
      continue;
    // A failover or a reboot says more than the company that it brings.
    const bool together =
        !event.failover && !event.partner_reboot && is_in_company(event.time, times, tray);
    tally.add(
        {.drops = 1,
         .hot = event.celsius >= hot_celsius,
         .failover = event.failover,
         // A reset of the adapter, or of the switch, brings errors of its own.
         .cable = !event.partner_reboot && !together && total(event.errors, Counts::bad_signal) > 0,
         .partner = event.partner_reboot,
         .together = together,
         .loaded = event.traffic_gbps > loaded_share * port.best_gbps,
         .last = event.time});
  }
  return tally;
}

void explain_drops(Finding& finding, const DropTally& tally, int hot_celsius) {
  auto suspects = suspects_in(tally, hot_celsius);
  std::ranges::stable_sort(suspects, std::greater(),
                           [&](const Suspect& suspect) { return suspect.strength(tally.drops); });
  for (const auto& suspect : suspects) {
    if (suspect.count == 0) continue;
    finding.coincidences.push_back(
        {suspect.name, suspect.count, tally.drops,
         fmt::format("{} of {} drops came {}", suspect.count, tally.drops, suspect.circumstance)});
  }
  if (tally.loaded > 0) finding.seen += fmt::format(", {} under load", tally.loaded);

  const Suspect& first = suspects[0];
  const double strength = first.strength(tally.drops);
  // A host's reboot takes the link for certain, so that needs no repeats.
  const bool certain = tally.partner == tally.drops;
  const char* const doubt =
      first.count == 0            ? "no heat, failover, cable error or reboot came with the drops"
      : certain                   ? nullptr
      : tally.drops < least_drops ? "there are too few drops"
      : strength < least_strength ? "nothing sets most of the drops apart from other times"
      : strength - suspects[1].strength(tally.drops) < least_lead
          ? "two causes fit about equally well"
          : nullptr;
  finding.cause = doubt ? fmt::format("the evidence does not decide: {}", doubt) : first.cause;
  finding.next = doubt ? "change one thing at a time, load the links with sharedio stress, and "
                         "compare sharedio events with the switch's log"
                       : first.next;
}

}  // namespace sharedio
