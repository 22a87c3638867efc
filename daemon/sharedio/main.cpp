// sharedio, the admin's command. Its commands are in common/cli.
#include "common/cli/registry.h"

int main(int argc, char** argv) {
  using namespace sharedio;
  const Names words(argv + 1, argv + argc);
  const auto define = [&](Command program) {
    program.add("--config", config_path(), "The configuration file");
    // Defining every command takes longer than most of them run.
    const bool named_first = !words.empty() && registered_commands().contains(words.front());
    for (const auto& [name, entry] : registered_commands()) {
      if (named_first && name != words.front()) continue;
      const Command command = program.subcommand(name, entry.summary);
      if (contains(words, name)) entry.define(command);
    }
  };
  return Command::main(argc, argv, "Looks after nodes that share an InfiniBand adapter.", define);
}
