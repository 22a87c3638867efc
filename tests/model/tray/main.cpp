// sharedio_states FAULTS STALLS [CLAIM,CLAIM...]
//
// Searches every state of a tray with two claims and that many faults and stalls, for each pair of
// kinds or for those named. It stops at the first fault. docs/development/simulation.md has the
// bounds.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "tests/model/tray/search.h"

namespace sharedio::model {
namespace {

constexpr std::array sites{Site{},
                           Site{.return_to_service = 2, .is_24_11 = true, .hears_launches = false}};

bool holds(const Site& site, std::array<Kind, 2> kinds, const std::string& name,
           const Bounds& bounds) {
  World world(site);
  const Findings found = search(world, world.first_state(kinds, bounds));
  fmt::print("{}, ReturnToService={}: {} states, {} at rest", name, site.return_to_service,
             found.states, found.at_rest);
  for (std::size_t race = 0; race < race_names.size(); ++race) {
    if (found.excused.at(race) > 0)
      fmt::print(", {} {}", found.excused.at(race), race_names.at(race));
  }
  fmt::print("\n");
  if (!found.fault.empty()) fmt::print("{}\n", found.fault);
  std::fflush(stdout);
  forget_all_states();
  return found.fault.empty();
}

int run(const Names& words) {
  const auto faults = parse_number<std::uint8_t>(words.size() < 2 ? "" : words[0]);
  const auto stalls = parse_number<std::uint8_t>(words.size() < 2 ? "" : words[1]);
  std::size_t searched = 0;
  const Bounds bounds{faults.value_or(0), stalls.value_or(0)};
  for (std::size_t a = 0; faults && stalls && a < kind_names.size(); ++a) {
    for (std::size_t b = a; b < kind_names.size(); ++b) {
      const auto name = fmt::format("{},{}", kind_names.at(a), kind_names.at(b));
      if (words.size() > 2 && !contains(words, name)) continue;
      ++searched;
      const std::array kinds{static_cast<Kind>(a), static_cast<Kind>(b)};
      for (const auto& site : sites) {
        if (!holds(site, kinds, name, bounds)) return 1;
      }
    }
  }
  if (searched > 0 && searched >= words.size() - 2) return 0;
  fmt::print(stderr, "usage: sharedio_states FAULTS STALLS [CLAIM,CLAIM...], in this order: {}\n",
             join({kind_names.begin(), kind_names.end()}, " "));
  return 2;
}

}  // namespace
}  // namespace sharedio::model

int main(int argc, char** argv) { return sharedio::model::run({argv + 1, argv + argc}); }
