#include <fmt/core.h>

#include "common/sweep/examine.h"

namespace sharedio::sweep {
namespace {

constexpr std::size_t downed = 5;
constexpr std::size_t waits = 7;
// Every busy port waits. One that waits so many times as much as 19 ports in 20 stands out.
constexpr std::uint64_t wait_factor = 100;
constexpr std::uint64_t many_waits_a_second = 10'000'000;

const char* next_step(std::string_view code) {
  if (code == "errors") return "reseat the cable at both ends, and swap it if the errors go on";
  if (code == "drops") return "reseat the cable, and read the logs of both ends";
  return "look for a slow or failing link further on, and at the routing";
}

class CounterJudge {
 public:
  explicit CounterJudge(const Readings& readings) : readings_(readings) {
    std::vector<std::uint64_t> all;
    all.reserve(readings.counters.size());
    for (const auto& [port, counters] : readings.counters) all.push_back(counters[waits]);
    std::ranges::sort(all);
    if (!all.empty()) usual_waits_ = all[(all.size() - 1) * 19 / 20];
  }

  // Returns what is seen, and whether that is old.
  std::optional<std::pair<std::string, bool>> judge(const End& end, std::size_t i) const {
    const auto found = readings_.counters.find(end.at);
    if (found == readings_.counters.end()) return std::nullopt;
    const CounterKind& kind = counter_kinds.at(i);
    const std::uint64_t count = found->second.at(i);
    const auto earlier = readings_.earlier.find(end.at);
    const bool is_watched = earlier != readings_.earlier.end();
    const std::uint64_t growth = is_watched ? count - std::min(count, earlier->second.at(i)) : 0;
    const auto seconds = static_cast<std::uint64_t>(readings_.interval.count());
    const auto words = [&](const std::string& tail) {
      return fmt::format("{} is {} at {}{}", kind.name, count, describe(end), tail);
    };
    if (growth > (i == waits ? many_waits_a_second * seconds : 0))
      return std::pair(words(fmt::format(", {} more in {} s", growth, seconds)), false);
    if (count < kind.many || (i == waits && count < wait_factor * usual_waits_))
      return std::nullopt;
    if (count >= kind.full) return std::pair(words(", where it stops counting"), false);
    return std::pair(words(is_watched ? fmt::format(", and no more in {} s", seconds) : ""),
                     is_watched);
  }

 private:
  const Readings& readings_;
  std::uint64_t usual_waits_ = 0;
};

}  // namespace

Flaws examine_counters(const Plant& plant, const Readings& readings) {
  const CounterJudge judge(readings);
  Flaws flaws;
  for (const auto& link : plant.links) {
    for (std::size_t i = 0; i < counter_kinds.size() && !readings.counters.empty(); ++i) {
      for (const End* end : {&link.lower, &link.upper}) {
        const auto verdict = judge.judge(*end, i);
        if (!verdict) continue;
        // A leaf counts each boot of its node as a drop. So only a great many tell.
        const bool counts_boots =
            i == downed && link.kind != Link::Kind::uplink && end == &link.upper;
        if (counts_boots && readings.counters.at(end->at)[i] < 10 * counter_kinds[i].many) continue;
        const char* code = counter_kinds.at(i).code;
        flaws.push_back(flaw_of(plant, link, code, verdict->first,
                                verdict->second ? "none, if it has been mended" : next_step(code)));
        flaws.back().is_old = verdict->second;
        flaws.back().next +=
            "; to clear the counters: perfquery -R " + readings.address_of(end->at);
      }
    }
  }
  return flaws;
}

}  // namespace sharedio::sweep
