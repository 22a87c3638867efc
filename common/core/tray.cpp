#include "common/core/tray.h"

#include <algorithm>

#include <unordered_set>

namespace sharedio {
namespace {

bool is_among(const Names& nodes, const std::string& node) {
  return std::ranges::any_of(nodes, [&](const auto& other) { return lower(other) == lower(node); });
}

}  // namespace

bool trays_differ(const Tray& a, const Tray& b) {
  if (!a.shares_adapter() || !b.shares_adapter()) return a.shares_adapter() != b.shares_adapter();
  return lower(a.host) != lower(b.host) || a.clients.size() != b.clients.size() ||
         !std::ranges::all_of(a.clients, [&](auto& client) { return is_among(b.clients, client); });
}

bool ties(const Tray& tray, const std::string& a, const std::string& b) {
  return tray.shares_adapter() && is_among(tray.nodes(), a) && is_among(tray.nodes(), b);
}

Tray careful_tray(Tray own, const std::string& node, const PartnerTrays& partners) {
  for (const auto& [partner, theirs] : partners) {
    if (!ties(theirs, node, partner)) continue;
    // Slurm's spelling of this node is the one that we have.
    const auto spelt = [&](const auto& name) { return lower(name) == lower(node) ? node : name; };
    if (!own.shares_adapter()) own = {.host = spelt(theirs.host), .policy = theirs.policy};
    if (lower(own.host) != lower(theirs.host)) continue;
    for (const auto& client : theirs.clients) {
      if (!is_among(own.clients, client)) own.clients.push_back(spelt(client));
    }
  }
  return own;
}

std::vector<Tray> adapter_groups(const std::vector<Tray>& trays, const Names& named) {
  const std::unordered_set<std::string_view> wanted(named.begin(), named.end());
  std::vector<Tray> groups;
  for (const auto& tray : trays) {
    if (tray.shares_adapter()) {
      groups.push_back(tray);
      continue;
    }
    for (const auto& node : tray.nodes()) {
      if (wanted.contains(node)) groups.push_back({.host = node});
    }
  }
  return groups;
}

}  // namespace sharedio
