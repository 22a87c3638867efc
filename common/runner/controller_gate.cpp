#include "common/runner/controller_gate.h"

#include <utility>

#include "common/config/config.h"
#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/protocol/request.h"
#include "common/runner/lockstep.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/runner/port_notes.h"
#include "common/runner/site_command.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// A node's daemon may have decided on a write just before the gate's, which then lands on top of
// it. A gate on the node tells the daemon through its journal. One on the controller reads again.
void keep_stored(const std::string& name, const Record& request, WallTime called) {
  sleep_for(1s);
  with_patience([&] {
    const SlurmView view = read_slurm({.nodes = {name}, .settings = true});
    const Node* node = view.find(name);
    const auto own = node != nullptr ? record_of(*node) : std::nullopt;
    if (own && own->cause != Cause::request && !node->has_reboot() &&
        !is_withdrawn_since(*node, node->claims, view.settings.value(), called))
      change_slurm(based_on(view, {put_record(*node, request)}));
  });
}

// Returns once the node's record holds the request.
void refuse_reboot(const std::string& name, const std::string& cause, Stage stage, WallTime called,
                   const std::optional<LocalGate>& local) {
  const std::string boot = local ? local->boot : "";
  const std::string id = request_name(called, new_claim_id());
  // Kept across attempts, since a crash of the controller may erase what the first has read.
  std::optional<Record> request;
  bool is_retry = false;
  bool is_written = false;
  with_patience([&] {
    // If the daemon is back, we would not know what it does while we wait for Slurm.
    if (std::exchange(is_retry, true) && local && stage == Stage::waiting &&
        local->pass_to_daemon(called))
      return;
    const SlurmView view = read_slurm({.nodes = {name}, .settings = true});
    const Node* node = view.find(name);
    const SlurmSettings& settings = view.settings.value();
    if (node == nullptr || is_withdrawn_since(*node, node->claims, settings, called) ||
        is_resumed_since(*node, settings, called, now().wall))
      return;
    auto stored = stored_request(*node);
    if (stored && !stored->boot.empty() && !boot.empty() && stored->boot != boot) stored.reset();
    const bool is_cut_off = stored && !node->drained();
    // We or the daemon have stored it, and an admin has cancelled since.
    if (const auto lifted = lifted_request(*node);
        lifted && !node->boot_awaited() &&
        (lifted->claim == id || !may_have_timed_out(settings, called, now().wall))) {
      return;
    }
    if (!node->boot_awaited() && !is_cut_off &&
        !may_be_erased(*node, stored, settings, called, now().wall))
      return;
    if (!request) request = stored.value_or(request_from(*node));
    update_request(*node, stored, *request);
    request->claim = id;
    request->stage = stage;
    request->cycled = node->powering_up;
    request->boot = boot;
    request->since = boot.empty() ? called : WallTime{};
    request->text = cannot_reboot(name, cause);
    Record noted = *request;
    noted.since = called;
    if (local) local->journal(noted);
    if (may_run_job(*node, settings, called)) return;
    change_slurm(
        based_on(view, hand_back(*node, *request, ends_power_up(*node, settings, !local))));
    is_written = true;
  });
  if (is_written && !local) keep_stored(name, request.value(), called);
}

// Returns the others. The daemons of these ask Slurm again once the tray is free.
Names defer_for_claims(const Config& config, Names nodes, WallTime called) {
  const SlurmView view =
      with_patience([&] { return read_slurm({.nodes = nodes_of(config.trays_of(nodes))}); });
  const NodeIndex index = index_nodes(view);
  Names deferred;
  std::erase_if(nodes, [&](const std::string& node) {
    const auto host = index.find(config.tray_of(node).adapter_host(node));
    const bool waits = host != index.end() &&
                       !obstacle_to_reboot(host->second->claims, host->second->name).empty();
    if (waits) deferred.push_back(node);
    return waits;
  });
  if (deferred.empty()) return nodes;
  refuse_reboots(deferred, "a command is at work on its tray", Stage::waiting, called);
  hint(config.settings, deferred, view);
  return nodes;
}

}  // namespace

void refuse_reboots(const Names& nodes, const std::string& cause, Stage stage, WallTime called,
                    const std::optional<LocalGate>& local) {
  log("not rebooting {}: {}", compress_hostlist(nodes), cause);
  in_parallel(nodes.size(),
              [&](std::size_t i) { refuse_reboot(nodes[i], cause, stage, called, local); });
}

bool gate_from_controller(const std::string& config_path, const Names& nodes, const Names& features,
                          RebootBy by) {
  const WallTime called = now().wall;
  Config config;
  try {
    config = load_config(config_path);
  } catch (const std::exception& error) {
    refuse_reboots(nodes, error.what(), Stage::failed, called);
    return false;
  }
  const Settings& settings = config.settings;
  const bool resumes = by == RebootBy::resume_command;
  const Rebooter reboot = [&](const Names& list) {
    run_for_list(resumes ? "ResumeCommand" : "ControllerRebootCommand",
                 resumes ? settings.resume_command : settings.controller_reboot_command, list,
                 settings, features);
  };

  Names hosts;
  Names others;
  for (const auto& node : nodes) {
    const Tray tray = config.tray_of(node);
    const bool is_host = tray.lends_adapter(node);
    if (is_host && settings.mode == Mode::observe) {
      log("observe: would drain {} before the reboot of {}", compress_hostlist(tray.clients), node);
    }
    (is_host && settings.mode == Mode::enforce ? hosts : others).push_back(node);
  }
  bool others_ok = true;
  bool hosts_ok = true;
  const auto reboot_others = [&] {
    try {
      if (settings.mode == Mode::enforce && !others.empty()) {
        others = defer_for_claims(config, others, called);
        note_ports(others, settings);
      }
      reboot(others);
    } catch (const std::exception& error) {
      others_ok = false;
      refuse_reboots(others, error.what(), Stage::failed, called);
      hint(settings, others, with_patience([&] { return read_slurm({.nodes = others}); }));
    }
  };
  together({reboot_others, [&] { hosts_ok = act_for_hosts(config, hosts, reboot); }});
  return others_ok && hosts_ok;
}

}  // namespace sharedio
