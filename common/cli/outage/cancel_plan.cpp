#include "common/cli/outage/cancel_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/cli/changing.h"
#include "common/cli/registry.h"
#include "common/core/backfill.h"
#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/os/machine.h"
#include "common/protocol/request.h"
#include "common/roll/ledger.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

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
  if (own) return changes;
  changes.front().reason.clear();
  changes.back() = {.kind = Kind::drain, .node = node.name, .reason = node.reason, .hold = ""};
  return changes;
}

// The marker that makes a daemon forget the request, and undrain its node once the link is good.
Change marker(const Node& node, const Record& record, const std::string& lost_port = "") {
  Record mark = released(node, record);
  mark.forget = true;
  mark.port = lost_port;
  return put_record(node, mark);
}

}  // namespace

bool CancelPlan::reboots_for_job(const Tray& tray, const Node& host) const {
  const bool is_at_gate = host.wakes_for_job() || (host.powering_up && !stored_request(host));
  return is_at_gate && std::ranges::any_of(tray.clients, [&](const std::string& name) {
           const auto record = index_.contains(name) ? record_of(*index_.at(name)) : std::nullopt;
           return record && record->cause == Cause::host_reset;
         });
}

bool holds_only(const Reservation& reservation, const Tray& tray) {
  return is_our_reservation(reservation) && !is_ledger(reservation.name) &&
         !reservation.nodes.empty() && std::ranges::all_of(reservation.nodes, [&](auto& node) {
           return contains(tray.nodes(), node);
         });
}

bool is_to_be_spared(const Claim& claim) {
  return claim.is_in_steps() && (claim.stage != ClaimStage::failed || claim.busy);
}

CancelPlan::CancelPlan(const Names& named, bool force, SlurmView view)
    : force_(force),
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

Changes CancelPlan::changes_for(const Tray& tray) const {
  // The claims end first, or a daemon would put their records back.
  Changes changes;
  for (const auto& group : adapter_groups({tray}, tray.nodes())) {
    if (!force_) spare_steps(group.host);
    const Claims ended = claims_to_end(group);
    if (!ended.empty()) changes.push_back(put_claims(group.host, ended));
  }
  for (const auto& name : tray.nodes()) {
    if (!index_.contains(name)) continue;
    const Node& node = *index_.at(name);
    const bool is_host = tray.lends_adapter(name);
    if (is_host && reset_may_come(tray, node) && !force_) {
      throw std::runtime_error(
          fmt::format("{0} may be shutting down, and would then reset the adapter. If you are "
                      "sure that it will not: "
                      "sharedio cancel --force {0}. Jobs that then start on {1} die if it does.",
                      name, compress_hostlist(tray.clients)));
    }
    if (is_host && reboots_for_job(tray, node) && !force_) {
      throw std::runtime_error(
          fmt::format("{0} is to reboot for a job, and Slurm cannot take that back yet. Cancel the "
                      "job, which this lists: squeue -w {0} -t CONFIGURING. Then try again once "
                      "the reason of {0} says \"reboot due\".",
                      name));
    }
    if (is_host && node.reboot_issued) {
      give_up_on(node, changes);
    } else {
      withdraw(node, withdraws_reboot(tray, node), changes);
    }
  }
  for (const auto& reservation : view_.reservations.value()) {
    if (holds_only(reservation, tray))
      changes.push_back({.kind = Kind::unreserve, .reservation = reservation.name});
  }
  return changes;
}

std::optional<Change> CancelPlan::forget_port(const std::string& name) const {
  const auto record = index_.contains(name) ? record_of(*index_.at(name)) : std::nullopt;
  if (!record || record->cause != Cause::link || record->port.empty() || !status_of(name) ||
      index_.at(name)->boot_awaited()) {
    return std::nullopt;
  }
  return marker(*index_.at(name), *record, record->port);
}

// Slurm keeps nothing but the reason of a DOWN from before a reboot, or of a drain after an ASAP.
std::map<std::string, Names> CancelPlan::doubtful_reasons(const Names& nodes) const {
  std::map<std::string, Names> found;
  for (const auto& name : nodes) {
    if (!index_.contains(name)) continue;
    const Node& node = *index_.at(name);
    const auto request = stored_request(node);
    const bool is_asap = node.reboot_requested && node.asap_drain;
    if (!(request || is_asap) || !withdraws_reboot(config().tray_of(name), node)) continue;
    const Earlier earlier = request.value_or(request_from(node)).earlier;
    const bool stays_out = earlier.drain || earlier.fail || node.down;
    if (!stays_out && is_admins_reason(earlier.reason)) found[earlier.reason].push_back(name);
  }
  return found;
}

Names CancelPlan::left_dark(Names nodes) const {
  std::erase_if(nodes, [&](auto& name) { return status_of(name) || !is_in_steps(name); });
  return nodes;
}

Names CancelPlan::in_busy_steps(Names nodes) const {
  std::erase_if(nodes,
                [&](auto& name) { return std::ranges::none_of(claims_of(name), &Claim::busy); });
  return nodes;
}

bool CancelPlan::is_in_steps(const std::string& name) const {
  return std::ranges::any_of(claims_of(name), &Claim::is_in_steps);
}

const Claims& CancelPlan::claims_of(const std::string& name) const {
  static const Claims none;
  const auto found = claims_.find(config().tray_of(name).adapter_host(name));
  return found != claims_.end() ? found->second : none;
}

Claims CancelPlan::outages_on(const std::string& name) const { return outages_of(claims_of(name)); }

void CancelPlan::spare_steps(const std::string& host) const {
  for (const auto& claim : claims_of(host)) {
    if (!is_to_be_spared(claim)) continue;
    if (claim.stage == ClaimStage::failed) {
      throw std::runtime_error(
          fmt::format("a step of a roll was cut off on {0}, and may still reset the adapter. "
                      "Once you are sure that it has ended: sharedio service end --keep-repair {0}",
                      host));
    }
    throw std::runtime_error(
        fmt::format("{0} is in the steps of a roll, which finishes them if it runs: see sharedio "
                    "roll list. To leave it half done, and let jobs start that a step may kill: "
                    "sharedio cancel --force {0}",
                    host));
  }
}

// A client's own reboot is withdrawn only if the client is named, or if a roll has asked for it.
bool CancelPlan::withdraws_reboot(const Tray& tray, const Node& node) const {
  const auto own = record_of(node);
  const auto command = own ? command_in(*own) : std::nullopt;
  // A roll asks once it has sealed the tray, and with no next state. That of 0.1.0 may give one.
  const bool is_rolls = command && command->cause == Cause::roll &&
                        command->stage != Stage::waiting &&
                        (node.next == NextState::none || command->claim.empty());
  return tray.lends_adapter(node.name) || named_.contains(node.name) || is_rolls;
}

Claims CancelPlan::claims_to_end(const Tray& group) const {
  Claims ended = ending(claims_of(group.host), [](const Claim& claim) {
    return claim.kind == ClaimKind::reboot || claim.kind == ClaimKind::roll;
  });
  // A daemon that is dead now learns from this that its request has been cancelled.
  for (const auto& name : group.nodes()) {
    const auto request = index_.contains(name) ? stored_request(*index_.at(name)) : std::nullopt;
    if (!request || request->claim.empty() || !withdraws_reboot(group, *index_.at(name))) continue;
    ended = merged(ended, {moved({.id = request->claim}, ClaimStage::ended, now().wall)});
  }
  return ended;
}

bool CancelPlan::is_involved(const std::string& name) const {
  const auto node = index_.find(name);
  return node != index_.end() &&
         (record_of(*node->second) || node->second->has_reboot() || !node->second->claims.empty());
}

const Json* CancelPlan::status_of(const std::string& name) const {
  const auto answer = answers_.find(name);
  return answer != answers_.end() && answer->second.error.empty() ? &answer->second.reply : nullptr;
}

bool CancelPlan::reset_may_come(const Tray& tray, const Node& host) const {
  const Json* own = status_of(host.name);
  const bool sealed = has_reboot_seal(claims_of(tray.host));
  if (own != nullptr && !own->at("request").is_null()) {
    const Json& phase = own->at("request").at("phase");
    // An INVAL host waits with its reboot issued, for however long.
    if ((host.reboot_issued && !host.invalid) || phase == "committing" || phase == "resetting")
      return true;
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
  // A command that has failed may have reached the host all the same.
  const bool was_told = host.reboot_issued || reboot_timed_out(host) ||
                        stored_request(host).value_or(Record()).stage == Stage::failed;
  return sealed || (own == nullptr && was_told) || std::ranges::any_of(tray.clients, expects_reset);
}

void CancelPlan::give_up_on(const Node& host, Changes& changes) const {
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
  Node written = host;
  if (!host.invalid) written.reason = changes.back().reason;
  append(changes, undo_record(written, request));
}

void CancelPlan::withdraw(Node node, bool cancels_reboot, Changes& changes) const {
  auto record = record_of(node);
  const Json* status = status_of(node.name);
  if (cancels_reboot && node.reboot_requested) {
    append(changes, cancel_reboot(node));
    // The rest is for the node as that leaves it.
    node.reboot_requested = false;
    node.drain = node.drain || (record && !record->earlier.fail);
  }
  // Its RebootCommand succeeded and did nothing.
  if (!record && status != nullptr && reboot_timed_out(node) && !status->at("request").is_null()) {
    record = request_from(node);
    record->cycled = true;
  }
  if (!record || node.boot_awaited()) return;
  const Cause cause = record->cause;
  const bool withdrawn = cause == Cause::host_reset || cause == Cause::roll ||
                         (cause == Cause::request && cancels_reboot);
  if (!withdrawn) return;
  record = without_next_state(*record);
  record->earlier = without_roll(*record);
  record->forget = true;
  record->since = {};
  // Another command may still hold the node, with no daemon to put its record back.
  const Claims outages = status == nullptr ? outages_on(node.name) : Claims();
  // A step may have switched it off.
  append(changes, let_go(node, *record, outages,
                         status != nullptr || record->off || is_in_steps(node.name)));
}

}  // namespace sharedio
