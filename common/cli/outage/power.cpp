// sharedio power on|off|cycle
#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "common/cli/changing.h"
#include "common/cli/outage/outage.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/drain.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/runner/await_hosts.h"
#include "common/runner/perform.h"
#include "common/runner/site_command.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

struct PowerOptions : OutageOptions {
  std::string action;
  Names nodes;
};

// Hosts with a shared adapter, and all other nodes.
struct Order {
  Names hosts;
  Names others;

  explicit Order(const Names& nodes) {
    for (const auto& node : nodes) {
      const Tray tray = config().tray_of(node);
      (tray.lends_adapter(node) ? hosts : others).push_back(node);
    }
  }
};

bool is_power_outage(const std::string&, const Record& record) {
  return record.cause == Cause::power;
}

void switch_nodes(const Names& nodes, bool on, bool dry_run) {
  if (nodes.empty()) return;
  say(fmt::format("{} {} {}", dry_run ? "Would power" : "Powering", on ? "on" : "off",
                  compress_hostlist(nodes)));
  if (!dry_run) switch_power(config().settings, nodes, on);
}

// A host takes its clients with it.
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

bool power_off(const Names& nodes, const PowerOptions& options) {
  Outage outage(nodes, Cause::power, "is powered off " + by_whom(options.reason));
  if (!outage.take_out(options) && !options.dry_run) {
    const auto ours = [&](auto& node, auto& record) { return outage.owns(node, record); };
    const Names given = give_back(nodes, ours, true, false);
    outage.unseal();
    await_return(given, 5s);
    say("Nothing was powered off.");
    return false;
  }
  const Order order(nodes);
  switch_nodes(order.others, false, options.dry_run);
  switch_nodes(order.hosts, false, options.dry_run);
  return true;
}

// A client needs its host, and a host brings back the clients that went off with it.
Names needed_for(const Names& named, const SlurmView& view) {
  const std::unordered_set<std::string> wanted(named.begin(), named.end());
  const NodeIndex index = index_nodes(view);
  const auto trays = config().trays_of(named);
  Names hosts;
  for (const auto& tray : trays) {
    if (tray.shares_adapter() && !wanted.contains(tray.host)) hosts.push_back(tray.host);
  }
  const auto running = hint(config().settings, hosts, view);
  Names nodes = named;
  std::ranges::copy_if(hosts, std::back_inserter(nodes),
                       [&](auto& host) { return !running.contains(host); });
  for (const auto& tray : trays) {
    for (const auto& client :
         tray.shares_adapter() && wanted.contains(tray.host) ? tray.clients : Names()) {
      const auto record = index.contains(client) ? record_of(*index.at(client)) : std::nullopt;
      if (!wanted.contains(client) && record && outage_in(*record)) nodes.push_back(client);
    }
  }
  return nodes;
}

bool power_on(const Names& named, const PowerOptions& options) {
  const Settings& settings = config().settings;
  const SlurmView view = read_slurm({.nodes = whole_trays(named)});
  const Names nodes = needed_for(named, view);
  const Order order(nodes);
  switch_nodes(order.hosts, true, options.dry_run);
  const Names late = options.dry_run ? Names()
                                     : await_hosts(settings, order.hosts, view,
                                                   settings.host_boot_time, interrupted);
  Names ready;
  std::ranges::copy_if(nodes, std::back_inserter(ready), [&](const auto& node) {
    const Tray tray = config().tray_of(node);
    return !tray.shares_adapter() || !contains(late, tray.host);
  });
  switch_nodes(Order(ready).others, true, options.dry_run);
  const Names given = give_back(ready, is_power_outage, false, options.dry_run);
  const auto by_power = [](const Claim& claim) { return claim.kind == ClaimKind::power; };
  unseal_trays(ready, by_power, options.dry_run);
  if (!late.empty()) {
    throw std::runtime_error(compress_hostlist(late) +
                             " did not come up within HostBootTime, so its clients stay off");
  }
  return options.dry_run || await_return(given, settings.host_boot_time);
}

int power(const PowerOptions& options) {
  options.check();
  const Settings& settings = config().settings;
  const bool offs = options.action != "on";
  const bool ons = options.action != "off";
  if ((offs && settings.power_off_command.empty()) || (ons && settings.power_on_command.empty())) {
    throw InputError(config_path() + " needs PowerOnCommand and PowerOffCommand for this");
  }
  const Names named = select_nodes(options.nodes);
  const Names nodes = offs ? with_dependants(named) : named;
  catch_interrupts();
  if (offs && !power_off(nodes, options)) return exit_fault;
  return !ons || power_on(nodes, options) ? exit_ok : exit_fault;
}

const Registration power_command(
    "power", "Switch nodes with the site's BMC command: clients off first, hosts on first",
    [](Command command) {
      auto& options = command.options<PowerOptions>();
      command.add_choice("action", options.action, {"on", "off", "cycle"}, "What to do",
                         Command::Need::required);
      command.add("nodes", options.nodes, "Host lists, partitions or ALL", Command::Need::required);
      options.add_to(command);
      command.action([&options] { return power(options); });
    });

}  // namespace
}  // namespace sharedio
