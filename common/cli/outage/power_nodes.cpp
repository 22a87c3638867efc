#include "common/cli/outage/power_nodes.h"

#include <algorithm>
#include <unordered_set>

#include "common/cli/registry.h"
#include "common/core/drain.h"
#include "common/core/node_index.h"
#include "common/runner/off_watch.h"
#include "common/runner/perform.h"

namespace sharedio {
namespace {

// By an admin, or by power saving.
bool is_meant_to_be_out(const Node& node) {
  if (node.powered_down || node.powering_up) return true;
  const auto own = record_of(node);
  return own ? own->earlier.drain || own->earlier.fail || own->earlier.down
             : node.drained() || (node.down && !is_down_for_absence(node));
}

}  // namespace

Names with_dependants(const Names& named) {
  const std::unordered_set<std::string> wanted(named.begin(), named.end());
  Names nodes;
  for (const auto& tray : config().trays_of(named)) {
    const bool whole = tray.shares_adapter() && wanted.contains(tray.host);
    std::ranges::copy_if(tray.nodes(), std::back_inserter(nodes),
                         [&](const auto& node) { return whole || wanted.contains(node); });
  }
  return nodes;
}

Names needed_for(const Names& named, const std::optional<SlurmView>& view) {
  const std::unordered_set<std::string> wanted(named.begin(), named.end());
  const NodeIndex index = view ? index_nodes(*view) : NodeIndex();
  const auto went_off = [&](const std::string& client) {
    if (!view) return true;
    const std::string host = config().tray_of(client).host;
    if (!index.contains(client) || !index.contains(host)) return false;
    const auto is_power = [&](const Claim& claim) {
      return claim.kind == ClaimKind::power && claim.holds(client);
    };
    const auto record = record_of(*index.at(client));
    const auto command = record ? command_in(*record) : std::nullopt;
    // A host goes off only with its clients, and its reason outlasts a Comment that is replaced.
    return std::ranges::any_of(index.at(host)->claims, is_power) ||
           record_of(*index.at(host)).value_or(Record()).cause == Cause::power ||
           (command && is_outage(command->cause)) ||
           (record && record->cause == Cause::released && record->cycled);
  };
  Names nodes;
  Names doubtful;
  for (const auto& node : with_dependants(named)) {
    if (wanted.contains(node) || went_off(node)) {
      nodes.push_back(node);
    } else if (index.contains(node) && !is_meant_to_be_out(*index.at(node))) {
      doubtful.push_back(node);
    }
  }
  // Slurm may never have learnt of an `off --force`.
  for (const auto& [node, presence] :
       presence_of(config().settings, doubtful, view.value_or(SlurmView{}))) {
    if (presence == Presence::dark) nodes.push_back(node);
  }
  Names hosts;
  for (const auto& tray : config().trays_of(named)) {
    if (tray.shares_adapter() && !wanted.contains(tray.host)) hosts.push_back(tray.host);
  }
  const auto running = hint(config().settings, hosts, view.value_or(SlurmView{}));
  std::ranges::copy_if(hosts, std::back_inserter(nodes),
                       [&](auto& host) { return !running.contains(host); });
  return nodes;
}

}  // namespace sharedio
