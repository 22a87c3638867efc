#include "common/cli/outage/give_back.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/cli/changing.h"
#include "common/cli/registry.h"
#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/protocol/seal.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"
#include "common/watch/trouble.h"

namespace sharedio {
namespace {

using NameSet = std::set<std::string>;

// Whether the record holds the node for a command that is over.
bool is_left_over(const std::string& node, const Record& own, const Claims& claims,
                  const GiveBack& order) {
  const auto command = command_in(own);
  if (!command) return false;
  if (const Claim* claim = find_claim(claims, command->claim)) return !claim->holds(node);
  const auto kind = command->cause == Cause::guard   ? ClaimKind::guard
                    : command->cause == Cause::power ? ClaimKind::power
                    : command->cause == Cause::roll  ? ClaimKind::roll
                                                     : ClaimKind::service;
  return order.ends({.kind = kind, .id = command->claim, .text = command->text});
}

// The claims as they are once `nodes` of the tray have been given back. A power-off goes on holding
// the clients that are still off.
Claims ending_for(const Names& nodes, const Tray& tray, const Claims& held, const GiveBack& order) {
  Claims ends = ending(held, [&](const Claim& claim) {
    return order.ends(claim) &&
           std::ranges::any_of(nodes, [&](auto& node) { return claim.covers(node); });
  });
  for (Claim& claim : ends) {
    Names rest = tray.clients;
    std::erase_if(rest, [&](auto& node) { return contains(nodes, node) || !claim.covers(node); });
    if (claim.kind != ClaimKind::power || !claim.left || rest.empty()) continue;
    claim.stage = ClaimStage::sealed;
    claim.nodes = std::move(rest);
    claim.text = find_claim(held, claim.id)->text;
  }
  return ends;
}

// What is left to us. `daemon` is the node's, if that has answered.
Changes hand_over(const Node& node, Claims claims, const Peer* daemon, bool is_dark,
                  const GiveBack& order) {
  auto own = record_of(node);
  if (!own) return {};
  const bool stays_silent = daemon == nullptr && !order.booting && !own->off &&
                            own->since + config().settings.host_boot_time <= now().wall;
  // Slurm wakes no drained node, and one that sleeps has no daemon. `sharedio wait` checks its
  // link.
  const bool sleeps = stays_silent && node.powered_down && !node.allocated;
  if (!is_left_over(node.name, *own, claims, order))
    return sleeps && own->cause == Cause::released ? undo_for_daemon(node, *own) : Changes();
  if (daemon != nullptr && daemon->claims && is_ended(*daemon->claims, own->claim)) return {};
  own->earlier = beneath(*own);
  if (own->cause == Cause::request) return {put_record(node, *own)};
  // A daemon of 0.1.0 forgets a command's record only for another, or for `released`.
  if (daemon != nullptr && !daemon->claims) claims = outages_of(claims);
  if (order.booting) own->since = now().wall;
  if (is_dark && !order.booting && !node.powering_up) {
    own->cause = Cause::released;
    own->text =
        released({}, fmt::format("{0} is silent; if it is off: sharedio power on {0}", node.name))
            .text;
  }
  return let_go(node, *own, claims, !sleeps && !(order.untouched && stays_silent));
}

// Adds the nodes that had a claim or a record to end to `given`. Returns those that seem to be off.
Names end_claims(const GiveBack& order, NameSet& given) {
  const Settings& settings = config().settings;
  auto trays = adapter_groups(config().trays_of(order.nodes), order.nodes);
  const NameSet named(order.nodes.begin(), order.nodes.end());
  SlurmView view = read_slurm({.nodes = nodes_of(trays)});
  TrayClaims claims = gather_claims(settings, trays, view);
  const NodeIndex known = index_nodes(view);
  // The others' daemons are not to read Slurm for nothing.
  std::erase_if(trays, [&](const Tray& tray) {
    return claims.at(tray.host).empty() && std::ranges::none_of(tray.nodes(), [&](auto& name) {
             return known.contains(name) && record_of(*known.at(name));
           });
  });
  TrayClaims ended;
  Changes changes;
  if (order.ended) given = named;
  for (const auto& tray : trays) {
    Names nodes = tray.nodes();
    std::erase_if(nodes, [&](const auto& node) { return !named.contains(node); });
    Claims& held = claims.at(tray.host);
    const Claims ends = ending_for(nodes, tray, held, order);
    held = without_lapsed(merged(held, ends), now().wall);
    std::ranges::copy_if(held, std::back_inserter(ended[tray.host]), [&](const Claim& claim) {
      return !claim.live() || find_claim(ends, claim.id);
    });
    if (ends.empty()) continue;
    if (known.contains(tray.host)) changes.push_back(put_claims(tray.host, ends));
    given.insert(nodes.begin(), nodes.end());
  }
  apply_changes(changes, order.dry_run);

  Result told;
  const auto& daemons = told.peers;
  if (!order.dry_run) {
    told = deliver_claims(settings, trays, ended, view);
    view = read_slurm({.nodes = order.nodes});
  }
  const NodeIndex nodes = index_nodes(view);
  changes.clear();
  Names dark;
  for (const auto& tray : trays) {
    for (const auto& name : tray.nodes()) {
      if (!named.contains(name) || !nodes.contains(name)) continue;
      const Node& node = *nodes.at(name);
      const auto own = record_of(node);
      // Somebody has resumed it while it was off, and Slurm would take its boot for a crash.
      const bool is_dark = !order.dry_run && !order.untouched && !daemons.contains(name) &&
                           (order.booting || !contains(told.refused, name));
      if (!own && is_dark && (node.powered_down ? order.booting : given.contains(name)))
        append(changes, expect_boot(node, now().wall));
      const Changes rest =
          hand_over(node, claims.at(tray.host),
                    daemons.contains(name) ? &daemons.at(name) : nullptr, is_dark, order);
      if (!rest.empty() || (own && is_left_over(name, *own, claims.at(tray.host), order)))
        given.insert(name);
      if (is_dark && !order.booting && !node.powered_down && given.contains(name))
        dark.push_back(name);
      append(changes, rest);
    }
  }
  apply_changes(based_on(view, changes), order.dry_run);
  if (!changes.empty() && !order.dry_run) hint(settings, nodes_of(trays), view);
  return dark;
}

// Only where 0.1.0 runs. A later daemon does that itself, and after a boot it needs the note first.
void drop_old_notes(const Names& nodes, const SlurmView& view) {
  Changes changes;
  for (const auto& [name, daemon] : hint(config().settings, nodes, view)) {
    if (!daemon.claims) append(changes, drop_old_note(*view.find(name)));
  }
  change_slurm(changes);
}

// A node that we hold for another cause is passed over.
bool await_return(NameSet awaited, Duration limit) {
  Uptime give_up = now().uptime + limit;
  Names kept_out;
  for (Duration pause = 100ms; !awaited.empty(); pause = std::min<Duration>(pause * 2, 1s)) {
    const Names names(awaited.begin(), awaited.end());
    const auto trays = adapter_groups(config().trays_of(names), names);
    const SlurmView view = read_slurm({.nodes = nodes_of(trays)});
    const NodeIndex nodes = index_nodes(view);
    std::map<std::string, std::string> late;  // The text of each.
    Names noted;                              // Their drain has gone, and our note of it has not.
    kept_out.clear();
    for (const auto& tray : trays) {
      for (const auto& name : tray.nodes()) {
        if (!nodes.contains(name)) awaited.erase(name);
        if (!awaited.contains(name)) continue;
        const auto own = record_of(*nodes.at(name));
        if (!own) {
          const Node& node = *nodes.at(name);
          if (!node.hold.empty()) noted.push_back(name);
          if (node.invalid) {
            kept_out.push_back(
                fmt::format("{} is INVAL: {}.", name, advice_on_invalid(node.reboot_issued)));
          } else if (node.drained() || is_set_down(node)) {
            kept_out.push_back(
                fmt::format("{} stays out for another cause: {}", name, printable(node.reason)));
          }
          continue;
        }
        const Claim* claim = nodes.contains(tray.host)
                                 ? find_claim(nodes.at(tray.host)->claims, own->claim)
                                 : nullptr;
        if (own->cause == Cause::released || own->cause == Cause::link ||
            (is_commands(own->cause) && claim != nullptr && !claim->holds(name))) {
          late[name] = text_of(*nodes.at(name), *own);
        } else {
          // The text of a request may still name what we have just ended.
          say(own->cause == Cause::request && own->stage != Stage::failed
                  ? name + " stays drained for its reboot."
                  : fmt::format("{} stays drained: {}", name, text_of(*nodes.at(name), *own)));
          awaited.erase(name);
        }
      }
    }
    drop_old_notes(noted, view);
    if (late.empty()) break;
    // The Ctrl-C may be what has made us give them back, which takes their daemons a moment.
    if (interrupted()) give_up = std::min(give_up, now().uptime + 2s);
    if (now().uptime >= give_up) {
      const auto daemons = hint(config().settings, names, view);
      for (const auto& [name, text] : late) {
        say(fmt::format("{} is not back yet, and will return by itself{}: {}", name,
                        daemons.contains(name) ? "" : " once it has power and runs sharediod",
                        text));
      }
      return false;
    }
    sleep_for(pause);
  }
  for (const auto& line : kept_out) say(line);
  if (!awaited.empty())
    say("Released " + compress_hostlist({awaited.begin(), awaited.end()}) + ".");
  return true;
}

// A crash of slurmctld, or another's write to the Comment, may lose the end of a claim that no
// daemon has heard of. And a daemon that returns may bring back one that Slurm had lost.
bool may_be_undone(const Names& nodes, const ClaimFilter& ends, WallTime began) {
  const NameSet named(nodes.begin(), nodes.end());
  const SlurmView view = read_slurm(
      {.nodes = nodes_of(adapter_groups(config().trays_of(nodes), nodes)), .settings = true});
  const auto has_one = [&](const Node& host) {
    if (config().tray_of(host.name).borrows_adapter(host.name)) return false;
    return std::ranges::any_of(without_lapsed(host.claims, now().wall), [&](const Claim& claim) {
      return claim.live() && ends(claim) &&
             named.contains(claim.nodes.empty() ? host.name : claim.nodes.front());
    });
  };
  return view.settings.value().controller_started > began ||
         std::ranges::any_of(view.nodes, has_one);
}

}  // namespace

GivenBack give_back(GiveBack order) {
  GivenBack result;
  const WallTime first = now().wall;
  const ClaimFilter ends_earlier = [first, own = order.ended,
                                    ends = order.ends](const Claim& claim) {
    return (own || claim.at < first) && ends(claim);
  };
  for (bool again = true; again; order.ends = ends_earlier) {
    const WallTime began = now().wall;
    NameSet given;
    if (const Names dark = until_written([&] { return end_claims(order, given); }); !dark.empty()) {
      say(fmt::format("{0} does not answer. If it is off: sharedio power on {0}",
                      compress_hostlist(dark)));
    }
    result.nodes.insert(given.begin(), given.end());
    if (order.dry_run) break;
    const Uptime saved_at = now().uptime + state_save_delay;
    if (order.wait) result.returned = await_return(given, *order.wait);
    // If the tray then reboots or goes off, only Slurm knows of the end.
    const bool sees_saved = order.wait && !order.untouched && !given.empty();
    if (sees_saved) pause_for(std::max<Duration>(saved_at - now().uptime, 0s));
    const auto look = [&] {
      again = !interrupted() && may_be_undone(order.nodes, ends_earlier, began);
    };
    sees_saved ? despite_absence(look) : look();
  }
  return result;
}

}  // namespace sharedio
