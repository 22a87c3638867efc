#include "common/runner/site_command.h"

#include <fmt/core.h>

#include "common/core/hostlist.h"
#include "common/os/parallel.h"
#include "common/os/subprocess.h"

namespace sharedio {

Names with_nodes(Names command, const std::string& nodes) {
  constexpr std::string_view placeholder = "{node}";
  bool placed = false;
  for (auto& word : command) {
    for (auto at = word.find(placeholder); at != std::string::npos; at = word.find(placeholder)) {
      word.replace(at, placeholder.size(), nodes);
      placed = true;
    }
  }
  if (!placed) command.push_back(nodes);
  return command;
}

void run_for_list(const char* key, const Names& command, const Names& nodes,
                  const Settings& settings, const Names& more_arguments) {
  if (nodes.empty()) return;
  if (command.empty()) throw std::runtime_error(fmt::format("sharedio.conf has no {}", key));
  const std::string list = compress_hostlist(nodes);
  Names argv = with_nodes(command, list);
  argv.insert(argv.end(), more_arguments.begin(), more_arguments.end());
  if (const Outcome outcome = run(argv, settings.command_timeout); !outcome.ok()) {
    throw std::runtime_error(fmt::format("{} for {} {}", key, list, outcome.describe()));
  }
}

void switch_power(const Settings& settings, const Names& nodes, bool on) {
  in_parallel(nodes.size(), [&](std::size_t i) {
    run_for_list(on ? "PowerOnCommand" : "PowerOffCommand",
                 on ? settings.power_on_command : settings.power_off_command, {nodes[i]}, settings);
  });
}

}  // namespace sharedio
