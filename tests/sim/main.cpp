// The seeded simulation. docs/development/simulation.md describes it.
#include <fmt/core.h>

#include <map>

#include "common/arguments/command.h"
#include "tests/sim/schedule.h"
#include "tests/sim/storm.h"

namespace sharedio::sim {
namespace {

struct Options {
  int schedules = 10'000;
  int first = 0;
  int replay = -1;
  int storm = 0;
  bool keep_going = false;
};

int replay(int seed) {
  const Report report = run_schedule(seed, true);
  fmt::print("{}seed {}: {}\n", report.trace, seed,
             report.violation.empty() ? "the guarantees hold" : report.violation);
  return report.violation.empty() ? exit_ok : exit_fault;
}

int simulate(const Options& options) {
  if (options.storm > 0) return run_storm(options.storm) ? exit_ok : exit_fault;
  if (options.replay >= 0) return replay(options.replay);
  Tally total;
  std::map<std::string, std::vector<int>> failures;
  for (int seed = options.first; seed < options.first + options.schedules; ++seed) {
    const Report report = run_schedule(seed, false);
    if (!report.violation.empty() && !options.keep_going) return replay(seed);
    if (!report.violation.empty()) failures[report.violation].push_back(seed);
    total.resets += report.tally.resets;
    total.jobs += report.tally.jobs;
    for (std::size_t i = 0; i < race_names.size(); ++i) total.races[i] += report.tally.races[i];
  }
  fmt::print("{} schedules from seed {}: {} resets of the host, {} launches\n", options.schedules,
             options.first, total.resets, total.jobs);
  for (std::size_t i = 0; i < race_names.size(); ++i) {
    fmt::print("  {} met the race {}\n", total.races[i], race_names[i]);
  }
  for (const auto& [violation, seeds] : failures) {
    fmt::print("{} broke {}; seeds", seeds.size(), violation);
    for (const int seed : seeds) fmt::print(" {}", seed);
    fmt::print("\n");
  }
  return failures.empty() ? exit_ok : exit_fault;
}

}  // namespace
}  // namespace sharedio::sim

int main(int argc, char** argv) {
  using namespace sharedio;
  ::setenv("TERM", "dumb", 1);  // A roll would draw its board.
  return Command::main(
      argc, argv, "Drives the protocol through seeded schedules of faults.", [](Command program) {
        auto& options = program.options<sim::Options>();
        program.add("--schedules", options.schedules, "How many seeds to run");
        program.add("--first", options.first, "The first seed, to share a range between processes");
        program.add("--keep-going", options.keep_going, "List the failures, with no trace");
        program.add("--replay", options.replay, "Print the trace of this seed");
        program.add("--storm", options.storm, "Count requests as so many nodes lose their link");
        program.action([&options] { return sim::simulate(options); });
      });
}
