// What sharedio.conf says, once it has been read. The file is the same on every node.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/core/settings.h"
#include "common/core/tray.h"

namespace sharedio {

// All that one node needs of the file, so that a daemon does not hold the whole cluster.
struct NodeConfig {
  std::string node;
  Tray tray;
  std::optional<Names> ports;
  Settings settings;
  std::size_t configured_nodes = 0;

  Role role() const { return tray.role_of(node); }
};

struct Config {
  Settings settings;
  std::vector<Tray> trays;
  std::vector<Names> port_lists;
  // By node name in lower case: a host must not pass for unpaired because of a capital letter.
  std::unordered_map<std::string, std::size_t> tray_index;
  std::unordered_map<std::string, std::size_t> port_list_index;

  // An unpaired node is a tray with no clients.
  Tray tray_of(std::string_view node) const;
  // The trays of these nodes, each once, in the order of their first node.
  std::vector<Tray> trays_of(const Names& nodes) const;
  NodeConfig for_node(std::string_view node) const;
};

}  // namespace sharedio
