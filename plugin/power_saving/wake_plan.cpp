#include "plugin/power_saving/wake_plan.h"

#include <algorithm>

#include "common/core/hold.h"
#include "common/protocol/seal.h"

namespace sharedio {
namespace {

// Only a host's daemon removes the ended seal of sharedio-suspend, so this one has not run since.
bool was_switched_off(const Node& host) {
  return std::ranges::any_of(host.claims, [](const Claim& claim) {
    return claim.kind == ClaimKind::reboot && claim.left;
  });
}

bool is_in_our_reboot(const Node& host) {
  return std::ranges::any_of(host.claims, [](const Claim& claim) {
    return claim.kind == ClaimKind::reboot && claim.sealed() && !claim.local;
  });
}

// Nothing shows that a host boots, but one of our commands may just have switched this one on.
bool was_out(const Node& host) {
  return record_of(host).value_or(Record()).cycled || is_in_our_reboot(host) ||
         std::ranges::any_of(host.claims, [](const Claim& claim) {
           return claim.is_start() || (claim.live() && claim.kind != ClaimKind::reboot);
         });
}

// Whether anything shows that the host has power, though it is silent.
bool seems_on(const Tray& tray, const NodeIndex& nodes, const std::map<std::string, Peer>& running,
              const std::unordered_set<std::string>& wanted) {
  return std::ranges::any_of(tray.nodes(), [&](const auto& name) {
    if (!nodes.contains(name) || nodes.at(name)->runs_jobs()) return true;
    // A client's link proves it.
    if (running.contains(name)) return running.at(name).link_up_for.has_value();
    const Node& node = *nodes.at(name);
    // Another call reboots it, so it is dark for a moment only.
    if (node.boot_awaited() && !wanted.contains(name) && has_reboot_seal(node.claims)) return true;
    return !node.powered_down && !node.powering_up && !node.not_responding;
  });
}

}  // namespace

bool is_in_steps(const Tray& tray, const NodeIndex& nodes) {
  return nodes.contains(tray.host) &&
         std::ranges::any_of(nodes.at(tray.host)->claims, &Claim::is_in_steps);
}

std::unordered_set<std::string> nodes_to_reboot(const SlurmView& view) {
  std::unordered_set<std::string> nodes;
  for (const auto& job : view.jobs.value()) {
    if (job.state == JobState::configuring && job.wants_reboot)
      nodes.insert(job.nodes.begin(), job.nodes.end());
  }
  return nodes;
}

WakePlan plan_waking(const Config& config, const Names& named, bool changes_features,
                     const SlurmView& view, const Sighting& seen) {
  const std::unordered_set<std::string> wanted(named.begin(), named.end());
  const NodeIndex nodes = index_nodes(view);
  const auto to_reboot = nodes_to_reboot(view);
  const auto wants_boot = [&](const std::string& name) {
    return changes_features || to_reboot.contains(name);
  };
  WakePlan plan;
  for (const auto& tray : config.trays_of(named)) {
    const std::string& host = tray.host;
    const bool is_silent = nodes.contains(host) && !seen.runs(host);
    const bool is_served = is_silent && is_in_our_reboot(*nodes.at(host));
    const bool reboots =
        wanted.contains(host) && (changes_features || (to_reboot.contains(host) && !is_served));
    const bool is_off = is_silent && !seems_on(tray, nodes, seen.running, wanted);
    const bool may_boot =
        is_off && (seen.presence.at(host) == Presence::refuses || was_out(*nodes.at(host)) ||
                   (!wanted.contains(host) && !was_switched_off(*nodes.at(host))));
    const bool can_switch = !config.settings.power_on_command.empty();
    const bool is_starting = may_boot && !wanted.contains(host) && nodes.at(host)->powering_up;
    const bool cold = is_off && (reboots || (can_switch ? !may_boot : !is_starting));
    const bool dark = is_silent && !cold && !reboots && can_switch;
    if (cold || dark) (cold ? plan.cold : plan.dark).push_back(host);
    for (const auto& name : tray.nodes()) {
      if (!wanted.contains(name)) continue;
      // While we waited, Slurm has given up on this call. ResumeCommand may reboot the node.
      if (nodes.contains(name) && nodes.at(name)->runs_jobs()) {
        plan.busy.push_back(name);
      } else if (name != host && seen.runs(name) &&
                 (is_in_steps(tray, nodes) || !(cold || wants_boot(name)))) {
        plan.left_on.push_back(name);
      } else if (name != host) {
        (cold || dark ? plan.after : plan.plain).push_back(name);
      } else if (!cold) {
        (reboots ? plan.gated : plan.left_on).push_back(name);
      }
    }
  }
  return plan;
}

}  // namespace sharedio
