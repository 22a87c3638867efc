#include "plugin/power_saving/taken_back.h"

#include <algorithm>

#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/runner/off_watch.h"
#include "common/runner/patience.h"
#include "common/runner/site_command.h"
#include "common/runner/tray_claims.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// A node that one of our commands has taken out may stay off.
void keep_taken_back(Names& nodes, const Config& config, const NodeIndex& index) {
  std::erase_if(nodes, [&](const std::string& name) {
    const auto host = index.find(config.tray_of(name).adapter_host(name));
    return !index.contains(name) || host == index.end() || index.at(name)->powered_down ||
           index.at(name)->powering_up ||
           std::ranges::any_of(outages_of(host->second->claims), &Claim::live);
  });
}

}  // namespace

void start_taken_back(const Config& config, Names nodes, const SlurmView& view) {
  if (config.settings.power_on_command.empty()) return;
  keep_taken_back(nodes, config, index_nodes(view));
  for (const auto& [name, presence] : presence_of(config.settings, nodes, view)) {
    if (presence != Presence::dark) std::erase(nodes, name);
  }
  if (nodes.empty()) return;
  with_patience([&] {
    const SlurmView later = read_slurm({.nodes = nodes_of(config.trays_of(nodes))});
    const NodeIndex index = index_nodes(later);
    keep_taken_back(nodes, config, index);
    Changes changes;
    for (const auto& name : nodes) {
      const Node& node = *index.at(name);
      append(changes, expect_boot(node, now().wall));
      // A node with a job gets no record.
      if (node.allocated && config.tray_of(name).lends_adapter(name))
        changes.push_back(put_claims(name, {start_of(node, config.settings)}));
    }
    change_slurm(based_on(later, std::move(changes)));
  });
  if (nodes.empty()) return;
  log("Slurm no longer shows {} as suspended, so it is switched on again",
      compress_hostlist(nodes));
  switch_power(config.settings, nodes, true);
}

}  // namespace sharedio
