// A tray: nodes that share power, cooling and an adapter.
#pragma once

#include <map>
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
  // The node whose Comment has the claims on this one.
  const std::string& adapter_host(const std::string& node) const {
    return borrows_adapter(node) ? host : node;
  }
  bool borrows_adapter(std::string_view node) const { return shares_adapter() && node != host; }
  bool operator==(const Tray&) const = default;
};

// What other nodes' files say of their own tray, by node.
using PartnerTrays = std::map<std::string, Tray>;

// Whether they disagree on who depends on whose adapter.
bool trays_differ(const Tray& a, const Tray& b);
// Whether the two nodes share this tray's adapter.
bool ties(const Tray& tray, const std::string& a, const std::string& b);
// Where files disagree, the one that has the node share an adapter wins. If they name different
// hosts, neither is the more careful, and the node keeps its own.
Tray careful_tray(Tray own, const std::string& node, const PartnerTrays& partners);

// The groups that one reset takes out together, each with the claims in its host's Comment: a tray
// that shares an adapter, or else each named node by itself.
std::vector<Tray> adapter_groups(const std::vector<Tray>& trays, const Names& named);

inline Names nodes_of(const std::vector<Tray>& trays) {
  Names nodes;
  for (const auto& tray : trays) {
    for (auto& node : tray.nodes()) nodes.push_back(std::move(node));
  }
  return nodes;
}

}  // namespace sharedio
