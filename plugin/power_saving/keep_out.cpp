#include "plugin/power_saving/keep_out.h"

#include <algorithm>
#include <functional>

#include "common/core/drain.h"
#include "common/core/node_index.h"
#include "common/os/log.h"
#include "common/protocol/request_record.h"
#include "common/runner/patience.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// What the node's drain is to say, if it is out. A guarded node has power, and a daemon.
std::optional<Record> record_while_out(const Config& config, const NodeIndex& index,
                                       const std::string& name) {
  const auto host = index.find(config.tray_of(name).adapter_host(name));
  if (!index.contains(name) || host == index.end()) return std::nullopt;
  Claims claims = host->second->claims;
  std::erase_if(claims, [](const Claim& claim) {
    if (claim.kind == ClaimKind::roll) return claim.stage != ClaimStage::failed;
    return claim.kind == ClaimKind::guard || !is_outage(cause_of(claim.kind));
  });
  return claimed_record(*index.at(name), claims);
}

// Returns those that a fresh reading shows to be out.
Names write_those_out(const Config& config, const Names& nodes,
                      const std::function<Changes(const Node&, const Record&)>& changes_for) {
  if (nodes.empty()) return {};
  return with_patience([&] {
    const SlurmView view = read_slurm({.nodes = nodes_of(config.trays_of(nodes))});
    const NodeIndex index = index_nodes(view);
    Changes changes;
    Names out;
    for (const auto& name : nodes) {
      const auto record = record_while_out(config, index, name);
      if (!record) continue;
      out.push_back(name);
      append(changes, changes_for(*index.at(name), *record));
    }
    change_slurm(based_on(view, std::move(changes)));
    return out;
  });
}

}  // namespace

void keep_drained(const Config& config, Names nodes, const SlurmView& view) {
  const NodeIndex index = index_nodes(view);
  std::erase_if(nodes, [&](const std::string& name) {
    return !record_while_out(config, index, name) || index.at(name)->drained();
  });
  write_those_out(config, nodes, [](const Node& node, const Record& record) {
    return node.powered_down && !node.drained() ? converge(node, record) : Changes();
  });
}

Names woken_while_out(const Config& config, Names nodes, const SlurmView& view) {
  const NodeIndex index = index_nodes(view);
  std::erase_if(nodes, [&](const std::string& name) {
    return !record_while_out(config, index, name) || !index.at(name)->wakes_for_job();
  });
  return nodes;
}

bool is_taken_out_since(const Node& host, const Node& planned, const std::string& node) {
  return std::ranges::any_of(host.claims, [&](const Claim& claim) {
    return (claim.kind == ClaimKind::service || claim.kind == ClaimKind::power) && claim.live() &&
           claim.covers(node) && !find_claim(planned.claims, claim.id);
  });
}

Names refuse_to_wake(const Config& config, const Names& nodes) {
  Names out = write_those_out(config, nodes, [](const Node& node, const Record& record) {
    if (!node.powering_up) return Changes();
    return hand_back(node, stored_request(node).value_or(on_top_of(node, record)), true);
  });
  for (const auto& name : out)
    log("not waking {}: it is out for a repair, a power-off or a failed roll", name);
  return out;
}

}  // namespace sharedio
