// sharedio-resume: Slurm's ResumeProgram. Slurm calls it for three things that look alike: a node
// that is off, a host that sharedio-suspend left running, and a running node that a job wants
// rebooted.
#include <atomic>
#include <unordered_set>
#include <utility>

#include "common/core/drain.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/runner/background.h"
#include "common/runner/controller_gate.h"
#include "common/runner/off_watch.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"
#include "plugin/power_saving/going_off.h"
#include "plugin/power_saving/keep_out.h"
#include "plugin/power_saving/power_seal.h"
#include "plugin/power_saving/program.h"
#include "plugin/power_saving/start_hosts.h"
#include "plugin/power_saving/wake_plan.h"

namespace sharedio {
namespace {

void await_all(std::vector<std::future<void>>& waves) {
  while (!std::ranges::all_of(waves, has_ended)) sleep_for(Background::poll_interval);
  for (auto& wave : waves) wave.get();
}

Sighting look_for_life(const Config& config, const Names& named, const SlurmView& view) {
  const auto trays = config.trays_of(named);
  const NodeIndex nodes = index_nodes(view);
  Sighting seen{.running = hint(config.settings, nodes_of(trays), view)};
  // A task outlives its node's daemon.
  Names silent;
  for (const auto& tray : trays) {
    std::ranges::copy_if(is_in_steps(tray, nodes) ? tray.nodes() : Names{tray.host},
                         std::back_inserter(silent),
                         [&](const auto& name) { return !seen.running.contains(name); });
  }
  seen.presence = presence_of(config.settings, silent, view);
  return seen;
}

// One whose repair has ended since `view` stays in the list.
Names without_those_out(const Config& config, Names named, const SlurmView& view,
                        const Sighting& seen, bool dry_run) {
  Names out = woken_while_out(config, named, view);
  std::erase_if(out, [&](const std::string& name) { return seen.runs(name); });
  for (const auto& name : dry_run ? out : refuse_to_wake(config, out)) std::erase(named, name);
  return named;
}

// Slurm waits for a boot that will not come, so it is told to stop. The UNDRAIN of a node that is
// not drained only makes Slurm ask slurmd to register at once.
void wake_left_on(const Names& hosts, const std::map<std::string, Peer>& running,
                  const SlurmView& planned, bool dry_run) {
  if (hosts.empty()) return;
  SlurmView view = read_slurm({.nodes = hosts});
  const NodeIndex before = index_nodes(planned);
  const auto has_new_job = [&](const Node& node) {
    return node.powering_up && node.allocated && !before.at(node.name)->allocated;
  };
  // It may have come up by itself, and be in the reboot for that job by now.
  if (std::ranges::any_of(view.nodes, has_new_job)) {
    view = read_slurm({.nodes = hosts, .jobs = true});
    const auto to_reboot = nodes_to_reboot(view);
    std::erase_if(view.nodes, [&](const Node& node) { return to_reboot.contains(node.name); });
  }
  for (const auto& host : view.nodes) {
    // A gate has been called for it too, and a second end of its power-up would power it down.
    if (!host.powering_up || host.reboot_issued) continue;
    log("{} was left running for its tray, and needs no boot", host.name);
    Changes changes{{.kind = Change::Kind::end_power_up, .node = host.name}};
    // A daemon with a request is about to drain its host, and would take this for a cancel.
    const bool is_calm = running.contains(host.name) && running.at(host.name).phase == Phase::none;
    if (!host.drained() && host.hold.empty() && is_calm)
      changes.push_back({.kind = Change::Kind::undrain, .node = host.name});
    if (!dry_run) change_slurm(changes);
  }
}

// One that is still booting may register in a way that Slurm accepts. Telling Slurm to stop waiting
// just after that would have it power the host down.
void wake_once_registered(const WakePlan& plan, const SlurmView& view, const Settings& settings,
                          bool dry_run) {
  Names hosts = plan.left_on;
  for (const Uptime give_up = now().uptime + settings.host_boot_time;; sleep_for(1s)) {
    const auto running = hint(settings, hosts, view);
    const bool is_late = now().uptime >= give_up;
    Names settled;
    for (const auto& host : std::exchange(hosts, {})) {
      const bool is_dark = !running.contains(host) && contains(plan.dark, host);
      const bool boots = is_dark || (running.contains(host) && !running.at(host).registered);
      if (!is_late || !is_dark) (boots && !is_late ? hosts : settled).push_back(host);
    }
    with_patience([&] { wake_left_on(settled, running, view, dry_run); });
    if (hosts.empty()) return;
  }
}

// Without those that have come up since `planned`, which ResumeCommand might reboot, or that have
// been taken out.
void resume_clients(Names names, const Config& config, const PowerCall& call,
                    const SlurmView& planned) {
  if (names.empty()) return;
  const Settings& settings = config.settings;
  SlurmView view = read_patiently(nodes_of(config.trays_of(names)));
  NodeIndex nodes = index_nodes(view);
  const NodeIndex before = index_nodes(planned);
  Names out;
  std::ranges::copy_if(names, std::back_inserter(out), [&](const std::string& name) {
    const std::string host = config.tray_of(name).host;
    return nodes.contains(name) && nodes.contains(host) &&
           is_taken_out_since(*nodes.at(host), *before.at(host), name);
  });
  for (const auto& name : call.dry_run ? out : refuse_to_wake(config, out)) std::erase(names, name);
  if (names.empty()) return;
  // That may have waited for slurmctld.
  if (!out.empty()) nodes = index_nodes(view = read_patiently(names));
  Names awake;
  std::ranges::copy_if(names, std::back_inserter(awake), [&](const std::string& name) {
    return nodes.contains(name) && !nodes.at(name)->powering_up && !nodes.at(name)->powered_down;
  });
  // Slurm also shows a node so whose sleep it has forgotten in a crash.
  for (const auto& [name, presence] : presence_of(settings, awake, view)) {
    if (presence != Presence::dark) std::erase(names, name);
  }
  call.run("ResumeCommand", settings.resume_command, names, settings);
}

void cold_start(const WakePlan& plan, const Config& config, const PowerCall& call,
                const SlurmView& view, GoingOff& marks) {
  const Settings& settings = config.settings;
  if (call.dry_run) {
    call.run("ResumeCommand", {}, plan.cold, settings);
    call.run("PowerOnCommand", {}, plan.dark, settings);
    return call.run("ResumeCommand", {}, plan.after, settings);
  }
  // The client needs the other half of ResumeTimeout for its own boot.
  const auto limit = std::min(settings.host_boot_time, view.settings.value().resume_timeout / 2);
  // A host that does not come up holds up no other tray.
  Names rest = plan.after;
  std::vector<std::future<void>> waves;
  const auto on_early = [&](const Names& hosts) {
    Names clients;
    for (const auto& client : std::exchange(rest, {}))
      (contains(hosts, config.tray_of(client).host) ? clients : rest).push_back(client);
    waves.push_back(in_background([&, clients] { resume_clients(clients, config, call, view); }));
  };
  start_hosts(config,
              {.cold = plan.cold,
               .dark = plan.dark,
               .features = call.features,
               .limit = limit,
               .on_early = on_early},
              view);
  marks.unmark(plan.cold);
  resume_clients(rest, config, call, view);
  await_all(waves);
}

bool gate(const Names& hosts, const PowerCall& call, const Settings& settings) {
  if (call.dry_run) call.run("the gate, then ResumeCommand,", {}, hosts, settings);
  return call.dry_run ||
         gate_from_controller(call.config_path, hosts, call.features, RebootBy::resume_command);
}

// For nodes of trays that no other process switches, and whose hosts we have marked.
bool wake(const Config& config, const Names& named, const PowerCall& call, GoingOff& marks) {
  const Settings& settings = config.settings;
  const SlurmQuery query{.nodes = nodes_of(config.trays_of(named)), .jobs = true, .settings = true};
  const SlurmView view = with_patience([&] { return read_slurm(query); });
  const Sighting seen = look_for_life(config, named, view);
  const Names wanted = without_those_out(config, named, view, seen, call.dry_run);
  const WakePlan plan = plan_waking(config, wanted, !call.features.empty(), view, seen);
  for (const auto& name : plan.busy) log("{} runs a job by now, and is left alone", name);
  std::unordered_set<std::string> ours(plan.cold.begin(), plan.cold.end());
  ours.insert(plan.dark.begin(), plan.dark.end());
  ours.insert(plan.left_on.begin(), plan.left_on.end());
  for (const auto& tray : config.trays_of(named)) {
    if (!ours.contains(tray.host)) marks.unmark({tray.host});
  }

  // Each part has its own ResumeTimeout running, so none waits for another.
  bool ok = true;
  together({[&] { resume_clients(plan.plain, config, call, view); },
            [&] { cold_start(plan, config, call, view, marks); },
            [&] { ok = gate(plan.gated, call, settings); },
            [&] {
              wake_once_registered(plan, view, settings, call.dry_run);
              marks.unmark(plan.left_on);
            }});
  return ok;
}

// A host that is on its way off still answers, and would pass for one that was left running. One
// that is on its way up is silent, and would be started again. So each tray waits until the other
// process is done with it.
bool wake_when_settled(const Config& config, Names named, const PowerCall& call) {
  GoingOff marks(call.config_path);
  // Two that have stepped back for each other must not try again together.
  const Duration pause = 1s + 10ms * (process_id() % 32);
  std::atomic<bool> all_woke = true;
  std::vector<std::future<void>> waves;
  const Uptime give_up = now().uptime + slurm_patience;
  for (bool first = true;; first = false, sleep_for(pause)) {
    std::unordered_set<std::string> unsettled;
    for (const auto& tray : config.trays_of(named)) {
      const Names nodes = tray.nodes();
      marks.mark({tray.host});
      if (!marks.any_marked(nodes)) continue;
      marks.unmark({tray.host});
      unsettled.insert(nodes.begin(), nodes.end());
    }
    Names settled;
    for (const auto& node : std::exchange(named, {})) {
      (unsettled.contains(node) ? named : settled).push_back(node);
    }
    if (first && !named.empty()) {
      log("{} waits until its tray has been switched off or on", compress_hostlist(named));
    }
    if (!settled.empty()) {
      waves.push_back(in_background([&, settled] {
        if (!wake(config, settled, call, marks)) all_woke = false;
      }));
    }
    if (named.empty() || now().uptime >= give_up) break;
  }
  if (!named.empty())
    log("not waking {}: its tray is still being switched off or on", compress_hostlist(named));
  await_all(waves);
  return named.empty() && all_woke;
}

}  // namespace

int resume(const PowerCall& call) {
  const Config config = load_config(call.config_path);
  const Settings& settings = config.settings;
  if (settings.mode == Mode::observe) log("observe: would power hosts on before their clients");
  Names tied;
  Names others;
  for (const auto& node : expand_hostlist(call.hostlist)) {
    const bool is_tied = settings.mode == Mode::enforce && config.tray_of(node).shares_adapter();
    (is_tied ? tied : others).push_back(node);
  }
  bool ok = true;
  // The others need nothing of Slurm.
  together({[&] { call.run("ResumeCommand", settings.resume_command, others, settings); },
            [&] { ok = tied.empty() || wake_when_settled(config, tied, call); }});
  return ok ? exit_ok : exit_fault;
}

}  // namespace sharedio
