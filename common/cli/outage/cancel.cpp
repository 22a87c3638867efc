// sharedio cancel
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "common/cli/changing.h"
#include "common/cli/logbook.h"
#include "common/cli/outage/cancel_plan.h"
#include "common/cli/reboot/orders.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/backfill.h"
#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/roll/ledger.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

struct CancelOptions {
  Names nodes;
  bool force = false;
  bool dry_run = false;
};

// The daemons need a moment. What is left after it has a cause of its own.
void report_remaining(const Names& nodes) {
  constexpr int rounds = 15;
  Names lines;
  for (int round = 0; round < rounds; ++round) {
    pause_for(200ms);
    lines.clear();
    bool settled = true;
    for (const auto& node : read_slurm({.nodes = nodes}).nodes) {
      const auto record = record_of(node);
      if (!record && node.down && node.reason.starts_with("sharedio: host lost")) {
        lines.push_back(fmt::format(
            "{0} stays DOWN. Once it runs: scontrol update nodename={0} state=resume", node.name));
      }
      if (!record) continue;
      settled = settled && record->cause != Cause::released && record->cause != Cause::host_reset;
      lines.push_back(fmt::format("{} stays drained: {}", node.name, text_of(node, *record)));
    }
    if (settled) break;
  }
  for (const auto& line : lines) say(line);
}

// What is left of a roll that has nothing more to do would pass for a new one's progress.
Changes leave_rolls(const Names& nodes, SlurmView view) {
  auto shared = view.reservations.value();
  std::erase_if(shared, [](const Reservation& reservation) {
    return !reservation.nodes.empty() &&
           holds_only(reservation, config().tray_of(reservation.nodes.front()));
  });
  Changes changes = strike_off(nodes, shared, now().wall);
  foresee(*view.reservations, changes);
  const Names spent = spent_ledgers(view, WallTime::max());
  for (auto& change : changes) {
    if (contains(spent, change.reservation)) change.kind = Kind::unreserve;
  }
  return changes;
}

Names outside_steps(Names nodes, const SlurmView& view) {
  const NodeIndex index = index_nodes(view);
  std::erase_if(nodes, [&](const std::string& name) {
    const auto host = index.find(config().tray_of(name).adapter_host(name));
    return host != index.end() && std::ranges::any_of(host->second->claims, is_to_be_spared);
  });
  return nodes;
}

// An idle daemon does not read Slurm, so a claim whose end it has missed stays in its Comment.
void have_spent_claims_removed(const Names& members, const SlurmView& view) {
  const std::unordered_set<std::string> named(members.begin(), members.end());
  Names hosts;
  for (const auto& node : view.nodes) {
    if (!node.claims.empty() && named.contains(node.name) &&
        std::ranges::none_of(without_lapsed(node.claims, now().wall), &Claim::live))
      hosts.push_back(node.name);
  }
  hint(config().settings, hosts, view);
}

int cancel(const CancelOptions& options) {
  const Names items = split_selection(options.nodes);
  // As against those of ALL or of a partition.
  const std::unordered_set<std::string> typed(items.begin(), items.end());
  if (!options.dry_run) require_enforce_mode();
  SlurmView view = read_slurm({.all_nodes = true, .reservations = true, .settings = true});
  const Names named = select_nodes(options.nodes, view);
  const auto trays = config().trays_of(named);
  const Names members = nodes_of(trays);
  // This comes first, so that a running roll does not put back what is withdrawn below.
  const Names leaving = options.force ? members : outside_steps(members, view);
  const Changes ledgers = leave_rolls(leaving, view);
  apply_changes(ledgers, options.dry_run);
  if (!ledgers.empty() && !options.dry_run) {
    say(fmt::format("The roll reboots no more of {}.", compress_hostlist(leaving)));
    view = read_slurm({.nodes = members, .reservations = true});
  }

  // Another's change may come between our reading and a write. What is left is then planned anew.
  std::optional<CancelPlan> planner;
  std::map<std::string, std::string> refusals;  // By host.
  Changes changes;
  std::set<std::string> hosts;
  std::map<std::string, std::string> forgotten;  // The port of each node.
  until_written([&] {
    if (planner) view = read_slurm({.nodes = members, .reservations = true});
    planner.emplace(named, options.force, std::move(view));
    Changes due;
    for (const auto& tray : trays) {
      try {
        Changes planned = planner->changes_for(tray);
        const bool has_nothing_else =
            planned.empty() && ledgers.empty() && !hosts.contains(tray.host);
        for (const auto& name : tray.nodes()) {
          const bool forgets =
              (has_nothing_else && typed.contains(name)) || forgotten.contains(name);
          if (auto change = forgets ? planner->forget_port(name) : std::nullopt) {
            forgotten[name] = parse_record(change->reason).value().port;
            planned.push_back(std::move(*change));
          }
        }
        if (!planned.empty()) hosts.insert(tray.host);
        append(due, planned);
      } catch (const std::runtime_error& refusal) {
        refusals[tray.host] = refusal.what();
      }
    }
    append(changes, due);
    if (!options.dry_run) change_slurm(based_on(planner->view(), std::move(due)));
  });
  for (const auto& [name, port] : forgotten) {
    say(fmt::format("{} {} forget its port {}, and no longer be drained for it.", name,
                    options.dry_run ? "would" : "will", port));
  }
  const CancelPlan& plan = planner.value();
  const int status = refusals.empty() ? exit_ok : exit_fault;
  if (!options.dry_run) have_spent_claims_removed(members, plan.view());
  Names touched;
  for (const auto& tray : trays) {
    if (refusals.contains(tray.host)) {
      log_line(refusals.at(tray.host));
      if (!options.dry_run)
        log_deed(tray.nodes(), "cancel", "", "refused: a reset may be under way");
    } else if (hosts.contains(tray.host)) {
      std::ranges::copy(tray.nodes(), std::back_inserter(touched));
    }
  }
  if (changes.empty() && ledgers.empty() && status == exit_ok) {
    say("Nothing waits on " + compress_hostlist(named) + " that this command withdraws.");
    if (std::ranges::any_of(plan.view().nodes, [&](const Node& node) {
          const auto own = record_of(node);
          return own && is_outage(own->cause) && contains(members, node.name);
        })) {
      say("A repair or a guard ends with: sharedio service end. A power-off ends with: power on.");
    }
  }
  if (options.dry_run && !changes.empty()) {
    say("Would cancel on " + compress_hostlist(touched) + ", with these changes:");
    apply_changes(changes, true);
  }
  for (const auto& [reason, nodes] : plan.doubtful_reasons(touched)) {
    say(fmt::format(
        "{} {} the reason \"{}\" with its reboot. If that was a drain or a DOWN of "
        "yours, set it again: Slurm has not kept the two apart.",
        compress_hostlist(nodes), options.dry_run ? "would lose" : "loses", printable(reason)));
  }
  if (changes.empty() || options.dry_run) {
    if (!options.dry_run && !ledgers.empty() && status == exit_ok)
      log_deed(members, "cancel", "", "taken off the roll");
    return status;
  }
  TrayClaims ended;
  for (const auto& change : changes) ended[change.node] = merged(ended[change.node], change.claims);
  deliver_claims(config().settings, adapter_groups(config().trays_of(touched), touched), ended,
                 plan.view());
  log_deed(touched, "cancel", "", options.force ? "cancelled, with --force" : "cancelled");
  say("Cancelled on " + compress_hostlist(touched) + ".");
  note_given_up(touched);
  if (const Names busy = plan.in_busy_steps(touched); !busy.empty())
    say("This does not stop the step on " + compress_hostlist(busy) + ", which may still run.");
  if (const Names dark = plan.left_dark(touched); !dark.empty()) {
    say(fmt::format("{0} does not answer. If a step has left it off: sharedio power on {0}",
                    compress_hostlist(dark)));
  }
  report_remaining(touched);
  return status;
}

const Registration cancel_command(
    "cancel", "Withdraw the reboots that wait on these trays, or forget a node's lost port",
    [](Command command) {
      auto& options = command.options<CancelOptions>();
      command.add("nodes", options.nodes, "Host lists, partitions or ALL", Command::Need::required);
      command.add("--force", options.force, "Even if the host has begun to shut down");
      command.add("--dry-run", options.dry_run, "Say what would be done");
      command.action([&options] { return cancel(options); });
    });

}  // namespace
}  // namespace sharedio
