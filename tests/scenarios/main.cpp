// Plays each script, and compares what happens with what the script says.
#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "common/arguments/command.h"
#include "tests/scenarios/script.h"

namespace sharedio::sim {
namespace {

struct Options {
  Names scripts;
  bool update = false;
};

void check_script(const std::string& path, bool update) {
  std::ostringstream content;
  if (!(content << std::ifstream(path).rdbuf())) throw std::runtime_error("cannot be read");
  const std::string expected = content.str();
  const std::string played = play(expected);
  if (played == expected) return;
  if (update) {
    std::ofstream(path) << played;
    return;
  }
  const auto differs = std::ranges::mismatch(expected, played).in1;
  throw std::runtime_error(fmt::format("line {} differs. This is what happens:\n{}",
                                       1 + std::count(expected.begin(), differs, '\n'), played));
}

int check_scripts(const Options& options) {
  std::size_t passed = 0;
  for (const auto& path : options.scripts) {
    try {
      check_script(path, options.update);
      ++passed;
    } catch (const std::exception& error) {
      fmt::print("{}: {}\n", path, error.what());
    }
  }
  fmt::print("{} of {} scenarios pass\n", passed, options.scripts.size());
  return passed == options.scripts.size() ? exit_ok : exit_fault;
}

}  // namespace
}  // namespace sharedio::sim

int main(int argc, char** argv) {
  using namespace sharedio;
  ::setenv("TERM", "dumb", 1);  // A roll would draw its board.
  return Command::main(argc, argv, "Plays scenarios on a simulated tray.", [](Command program) {
    auto& options = program.options<sim::Options>();
    program.add("scripts", options.scripts, "The files", Command::Need::required);
    program.add("--update", options.update, "Write what happens into them");
    program.action([&options] { return sim::check_scripts(options); });
  });
}
