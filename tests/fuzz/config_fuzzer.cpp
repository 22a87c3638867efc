// Any text is either refused with the file's name, or gives trays that share no node.
#include "common/config/config.h"
#include "common/core/error.h"
#include "tests/fuzz/fuzz.h"

void sharedio::fuzz(std::string_view input) {
  Config config;
  try {
    config = parse_config(input, "sharedio.conf");
  } catch (const InputError& error) {
    return require(std::string_view(error.what()).starts_with("sharedio.conf"));
  }
  std::size_t nodes = 0;
  for (const auto& tray : config.trays) nodes += tray.nodes().size();
  require(nodes == config.tray_index.size());
  if (config.trays.empty()) return;
  const Tray& last = config.trays.back();
  for (const auto& node : {last.host, last.nodes().back()}) {
    require(config.for_node(node).tray == last);
  }
}
