// sharedio cancel
#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "common/cli/changing.h"
#include "common/cli/logbook.h"
#include "common/cli/reboot/orders.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/backfill.h"
#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/call.h"
#include "common/protocol/request.h"
#include "common/roll/ledger.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/runner/tray_claims.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

struct CancelOptions {
  Names nodes;
  bool force = false;
  bool dry_run = false;
};

// The record of a roll of 0.1.0 may lie beneath a request.
Earlier without_roll(const Record& record) {
  const auto command = command_in(record);
  return command && command->cause == Cause::roll ? beneath(record) : record.earlier;
}

// Slurm takes any drain off a node whose plain reboot is cancelled.
Changes cancel_reboot(const Node& node) {
  const auto own = record_of(node);
  if (!own && (!node.drain || node.next != NextState::none))
    return {{.kind = Kind::cancel_reboot, .node = node.name}};
  // If we are cut off after the first write, the note still has an admin's drain.
  const Record record = own.value_or(on_top_of(node, released(node, {})));
  Changes changes = resume_under(node, record);
  changes.front().kind = Kind::cancel_reboot;
  if (own) changes.front().reason = changes.back().reason;
  if (!own)
    changes.back() = {.kind = Kind::drain, .node = node.name, .reason = node.reason, .hold = ""};
  return changes;
}

// It holds this tray alone.
bool is_own(const Reservation& reservation, const Tray& tray) {
  return is_our_reservation(reservation) && !is_ledger(reservation.name) &&
         !reservation.nodes.empty() && std::ranges::all_of(reservation.nodes, [&](auto& node) {
           return contains(tray.nodes(), node);
         });
}

// Its roll is to finish its steps, or one of them may still run.
bool is_to_be_spared(const Claim& claim) {
  return claim.is_in_steps() && (claim.stage != ClaimStage::failed || claim.busy);
}

class Canceller {
 public:
  Canceller(const CancelOptions& options, const Names& named, SlurmView view)
      : options_(options),
        named_(named.begin(), named.end()),
        view_(std::move(view)),
        index_(index_nodes(view_)) {
    std::vector<Tray> involved;
    for (const auto& tray : config().trays_of(named)) {
      const Names nodes = tray.nodes();
      if (std::ranges::any_of(nodes, [&](const auto& name) { return is_involved(name); })) {
        involved.push_back(tray);
      }
    }
    answers_ = ask_daemons(config().settings, nodes_of(involved), view_, {{"op", "status"}});
    claims_ = gather_claims(config().settings, adapter_groups(involved, nodes_of(involved)), view_);
  }

  const SlurmView& view() const { return view_; }

  // Throws if the reset can no longer be stopped.
  Changes plan(const Tray& tray) const {
    // The claims end first, or a daemon would put their records back.
    Changes changes;
    for (const auto& group : adapter_groups({tray}, tray.nodes())) {
      if (!options_.force) spare_steps(group.host);
      const Claims ended = claims_to_end(group);
      if (!ended.empty()) changes.push_back(put_claims(group.host, ended));
    }
    for (const auto& name : tray.nodes()) {
      if (!index_.contains(name)) continue;
      const Node& node = *index_.at(name);
      const bool is_host = tray.lends_adapter(name);
      if (is_host && reset_may_come(tray, node) && !options_.force) {
        throw std::runtime_error(
            fmt::format("{0} may be shutting down, and would then reset the adapter. If you are "
                        "sure that it will not: "
                        "sharedio cancel --force {0}. Jobs that then start on {1} die if it does.",
                        name, compress_hostlist(tray.clients)));
      }
      if (is_host && node.reboot_issued) {
        give_up_on(node, changes);
      } else {
        withdraw(node, withdraws_reboot(tray, node), changes);
      }
    }
    for (const auto& reservation : view_.reservations.value()) {
      if (is_own(reservation, tray))
        changes.push_back({.kind = Kind::unreserve, .reservation = reservation.name});
    }
    return changes;
  }

  // Has the node's daemon stop expecting the port that it is drained for.
  std::optional<Change> forget_port(const std::string& name) const {
    const auto record = index_.contains(name) ? record_of(*index_.at(name)) : std::nullopt;
    if (!record || record->cause != Cause::link || record->port.empty() || !status_of(name) ||
        index_.at(name)->boot_awaited()) {
      return std::nullopt;
    }
    return marker(*index_.at(name), *record, record->port);
  }

  // Those of them that a roll's step may have left off.
  Names left_dark(Names nodes) const {
    std::erase_if(nodes, [&](auto& name) { return status_of(name) || !is_in_steps(name); });
    return nodes;
  }

 private:
  bool is_in_steps(const std::string& name) const {
    return std::ranges::any_of(claims_of(name), &Claim::is_in_steps);
  }

  const Claims& claims_of(const std::string& name) const {
    static const Claims none;
    const auto found = claims_.find(config().tray_of(name).adapter_host(name));
    return found != claims_.end() ? found->second : none;
  }

  Claims outages_on(const std::string& name) const { return outages_of(claims_of(name)); }

  void spare_steps(const std::string& host) const {
    for (const auto& claim : claims_of(host)) {
      if (!is_to_be_spared(claim)) continue;
      if (claim.stage == ClaimStage::failed) {
        throw std::runtime_error(
            fmt::format("a step of a roll was cut off on {0}, and may still reset the adapter. "
                        "Once you are sure that it has ended: sharedio service end {0}",
                        host));
      }
      throw std::runtime_error(
          fmt::format("{0} is in the steps of a roll, which finishes them. To leave it half done, "
                      "and let jobs start that a step may kill: sharedio cancel --force {0}",
                      host));
    }
  }

  // A client's own reboot is withdrawn only if the client is named, or if a roll has asked for it.
  bool withdraws_reboot(const Tray& tray, const Node& node) const {
    const auto own = record_of(node);
    const auto command = own ? command_in(*own) : std::nullopt;
    return tray.lends_adapter(node.name) || named_.contains(node.name) ||
           (command && command->cause == Cause::roll);
  }

  Claims claims_to_end(const Tray& group) const {
    Claims ended = ending(claims_of(group.host), [](const Claim& claim) {
      return claim.kind == ClaimKind::reboot || claim.kind == ClaimKind::roll;
    });
    // A daemon that is dead now learns from this that its request has been cancelled.
    for (const auto& name : group.nodes()) {
      const auto request = index_.contains(name) ? stored_request(*index_.at(name)) : std::nullopt;
      if (!request || request->claim.empty() || !withdraws_reboot(group, *index_.at(name)))
        continue;
      ended = merged(ended, {moved({.id = request->claim}, ClaimStage::ended, now().wall)});
    }
    return ended;
  }

  bool is_involved(const std::string& name) const {
    const auto node = index_.find(name);
    return node != index_.end() && (record_of(*node->second) || node->second->has_reboot() ||
                                    !node->second->claims.empty());
  }

  const Json* status_of(const std::string& name) const {
    const auto answer = answers_.find(name);
    return answer != answers_.end() && answer->second.error.empty() ? &answer->second.reply
                                                                    : nullptr;
  }

  bool reset_may_come(const Tray& tray, const Node& host) const {
    const Json* own = status_of(host.name);
    const bool sealed = has_reboot_seal(claims_of(tray.host));
    if (own != nullptr && !own->at("request").is_null()) {
      const Json& phase = own->at("request").at("phase");
      if (host.reboot_issued || phase == "committing" || phase == "resetting") return true;
      // The host has called the reset off, which its clients may not have heard yet.
      if (phase == "handing_back" || phase == "failed" || (phase == "waiting" && !sealed))
        return false;
    }
    const auto has_lost_link = [this](const std::string& client) {
      const Json* status = status_of(client);
      return status && (status->value("reset_seen", false) || status->at("link").at("up") == false);
    };
    const auto expects_reset = [this](const std::string& client) {
      return status_of(client) && status_of(client)->at("reset_expected") == true;
    };
    // Neither silence nor time shows that a shutdown is over. A link that has dropped does.
    if (std::ranges::all_of(tray.clients, has_lost_link)) return false;
    return sealed || (own == nullptr && (host.reboot_issued || reboot_timed_out(host))) ||
           std::ranges::any_of(tray.clients, expects_reset);
  }

  // The marker that makes a daemon forget the request, and undrain its node once the link is good.
  static Change marker(const Node& node, const Record& record, const std::string& lost_port = "") {
    Record mark = released(node, record);
    mark.forget = true;
    mark.port = lost_port;
    return put_record(node, mark);
  }

  void give_up_on(const Node& host, Changes& changes) const {
    const Json* status = status_of(host.name);
    if (status != nullptr && status->at("request").is_null()) return;  // It has booted.
    Record request = stored_request(host).value_or(request_from(host));
    request.earlier = without_roll(request);
    if (auto wanted = claimed_record(host, outages_on(host.name));
        wanted && !host.invalid && status == nullptr) {
      wanted->earlier = request.earlier;
      return append(changes, resume_under(host, *wanted));
    }
    // If we are cut off after this, the note still has an admin's drain.
    if (!host.invalid) append(changes, resume_under(host, released(host, request)));
    if (status != nullptr) return changes.push_back(marker(host, request));
    const std::string& earlier = request.earlier.reason;
    const std::string reason =
        fmt::format("sharedio: host lost: {} did not return from its reboot{}{}", host.name,
                    earlier.empty() ? "" : "; ", earlier);
    request.earlier.reason = reason;
    request.next = NextState::down;
    append(changes, undo_record(host, request));
  }

  void withdraw(const Node& node, bool cancels_reboot, Changes& changes) const {
    auto record = record_of(node);
    const Json* status = status_of(node.name);
    if (cancels_reboot && node.reboot_requested) append(changes, cancel_reboot(node));
    // Its RebootCommand succeeded and did nothing.
    if (!record && status != nullptr && reboot_timed_out(node) &&
        !status->at("request").is_null()) {
      record = request_from(node);
      record->cycled = true;
    }
    if (!record || node.boot_awaited()) return;
    const Cause cause = record->cause;
    const bool withdrawn = cause == Cause::host_reset || cause == Cause::roll ||
                           (cause == Cause::request && cancels_reboot);
    if (!withdrawn) return;
    record->next = NextState::none;
    record->earlier = without_roll(*record);
    record->forget = true;
    record->since = {};
    // Another command may still hold the node, with no daemon to put its record back.
    const Claims outages = status == nullptr ? outages_on(node.name) : Claims();
    // A step may have switched it off.
    append(changes, let_go(node, *record, outages,
                           status != nullptr || record->off || is_in_steps(node.name)));
  }

  const CancelOptions& options_;
  std::unordered_set<std::string> named_;
  SlurmView view_;
  NodeIndex index_;
  std::map<std::string, Answer> answers_;
  TrayClaims claims_;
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
      lines.push_back(fmt::format("{} stays drained: {}", node.name, record->text));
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
           is_own(reservation, config().tray_of(reservation.nodes.front()));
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
  std::optional<Canceller> planner;
  std::map<std::string, std::string> refusals;  // By host.
  Changes changes;
  std::set<std::string> hosts;
  std::map<std::string, std::string> forgotten;  // The port of each node.
  until_written([&] {
    if (planner) view = read_slurm({.nodes = members, .reservations = true});
    planner.emplace(options, named, std::move(view));
    Changes due;
    for (const auto& tray : trays) {
      try {
        Changes planned = planner->plan(tray);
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
  const Canceller& canceller = planner.value();
  const int status = refusals.empty() ? exit_ok : exit_fault;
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
    if (std::ranges::any_of(canceller.view().nodes, [&](const Node& node) {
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
  if (changes.empty() || options.dry_run) {
    if (!options.dry_run && !ledgers.empty() && status == exit_ok)
      log_deed(members, "cancel", "", "taken off the roll");
    return status;
  }
  TrayClaims ended;
  for (const auto& change : changes) ended[change.node] = merged(ended[change.node], change.claims);
  deliver_claims(config().settings, adapter_groups(config().trays_of(touched), touched), ended,
                 canceller.view());
  log_deed(touched, "cancel", "", options.force ? "cancelled, with --force" : "cancelled");
  say("Cancelled on " + compress_hostlist(touched) + ".");
  note_given_up(touched);
  if (const Names dark = canceller.left_dark(touched); !dark.empty()) {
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
