// A tray: nodes that share power, cooling and an adapter.
#pragma once

#include <string>
#include <string_view>

#include "common/core/text.h"

namespace sharedio {

enum class Role { none, host, client };

// `split` is a Y cable: each node has an adapter of its own, and only service ties them together.
enum class Adapter { shared, split };

// What a client needs, beyond a drain, to get through its host's reset.
enum class ClientPolicy { drain, reboot, power_off };

struct Tray {
  std::string host;
  Names clients;
  Adapter adapter = Adapter::shared;
  ClientPolicy policy = ClientPolicy::drain;

  // The host first.
  Names nodes() const {
    Names all{host};
    all.insert(all.end(), clients.begin(), clients.end());
    return all;
  }
  Role role_of(std::string_view node) const {
    if (clients.empty()) return Role::none;
    return node == host ? Role::host : Role::client;
  }
  // Whether the host's reset takes the link from other nodes.
  bool shares_adapter() const { return adapter == Adapter::shared && !clients.empty(); }
  // Whether this node's reset does.
  bool lends_adapter(std::string_view node) const { return shares_adapter() && node == host; }
  bool borrows_adapter(std::string_view node) const { return shares_adapter() && node != host; }
  bool operator==(const Tray&) const = default;
};

inline Names nodes_of(const std::vector<Tray>& trays) {
  Names nodes;
  for (const auto& tray : trays) {
    for (auto& node : tray.nodes()) nodes.push_back(std::move(node));
  }
  return nodes;
}

}  // namespace sharedio
