// sharedio, the admin's command.
#include <map>

#include "common/cli/registry.h"

namespace sharedio {
namespace {

struct Entry {
  const char* summary;
  void (*define)(Command);
};

std::map<std::string, Entry>& commands() {
  static std::map<std::string, Entry> registered;
  return registered;
}

std::string chosen_config_path = default_config_path;

}  // namespace

Registration::Registration(const char* name, const char* summary, void (*define)(Command)) {
  commands()[name] = {summary, define};
}

const std::string& config_path() { return chosen_config_path; }

const Config& config() {
  static const Config loaded = load_config(config_path());
  return loaded;
}

}  // namespace sharedio

int main(int argc, char** argv) {
  using namespace sharedio;
  const Names words(argv + 1, argv + argc);
  const auto define = [&](Command program) {
    program.add("--config", chosen_config_path, "The configuration file");
    // Defining every command takes longer than most of them run.
    const bool named_first = !words.empty() && commands().contains(words.front());
    for (const auto& [name, entry] : commands()) {
      if (named_first && name != words.front()) continue;
      const Command command = program.subcommand(name, entry.summary);
      if (contains(words, name)) entry.define(command);
    }
  };
  return Command::main(argc, argv, "Looks after nodes that share an InfiniBand adapter.", define);
}
