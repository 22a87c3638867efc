// sharedio-resume: Slurm's ResumeProgram. Slurm calls it for three things that look alike: a node
// that is off, a host that sharedio-suspend left running, and a running node that a job wants
// rebooted.
#include <unordered_set>
#include <utility>

#include <atomic>
#include "common/core/drain.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/runner/await_hosts.h"
#include "common/runner/background.h"
#include "common/runner/controller_gate.h"
#include "common/runner/off_watch.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/runner/site_command.h"
#include "common/slurm/slurm.h"
#include "plugin/power_saving/going_off.h"
#include "plugin/power_saving/program.h"

namespace sharedio {
namespace {

struct Plan {
  Names plain;    // Nothing stands in the way.
  Names cold;     // Hosts that are off.
  Names after;    // Their clients.
  Names gated;    // Running hosts that are to reboot.
  Names left_on;  // Running hosts that Slurm took for off.
};

bool runs_jobs(const Node& node) {
  return node.allocated && !node.boot_awaited() && !node.powered_down;
}

Plan make_plan(const Config& config, const Names& named, const PowerCall& call,
               const SlurmView& view) {
  const std::unordered_set<std::string> wanted(named.begin(), named.end());
  const auto trays = config.trays_of(named);
  const NodeIndex nodes = index_nodes(view);
  const auto running = hint(config.settings, nodes_of(trays), view);
  Names silent_hosts;
  for (const auto& tray : trays) {
    if (!running.contains(tray.host)) silent_hosts.push_back(tray.host);
  }
  const auto presence = presence_of(config.settings, silent_hosts, view);
  std::unordered_set<std::string> to_reboot;
  for (const auto& job : view.jobs.value()) {
    if (job.state == JobState::configuring && job.wants_reboot)
      to_reboot.insert(job.nodes.begin(), job.nodes.end());
  }

  Plan plan;
  for (const auto& tray : trays) {
    // A client's link proves that its host has power, even if that has no daemon to say so.
    const bool host_runs = std::ranges::any_of(tray.nodes(), [&](const auto& name) {
      if (const auto peer = running.find(name); peer != running.end())
        return name == tray.host || peer->second.link_up_for.has_value();
      if (!nodes.contains(name)) return true;
      const Node& node = *nodes.at(name);
      // Another call reboots it, so it is dark for a moment only.
      if (node.boot_awaited() && !wanted.contains(name) && has_reboot_seal(node.claims))
        return true;
      return !node.powered_down && !node.powering_up && !node.not_responding;
    });
    const auto is_starting = [&] {
      return !wanted.contains(tray.host) && nodes.at(tray.host)->powering_up &&
             presence.at(tray.host) == Presence::refuses;
    };
    const bool cold = tray.shares_adapter() && !host_runs &&
                      presence.at(tray.host) != Presence::runs && !is_starting();
    if (cold) plan.cold.push_back(tray.host);
    for (const auto& name : tray.nodes()) {
      if (!wanted.contains(name)) continue;
      // While we waited, Slurm has given up on this call. ResumeCommand may reboot the node.
      if (nodes.contains(name) && runs_jobs(*nodes.at(name))) {
        log("{} runs a job by now, and is left alone", name);
        continue;
      }
      if (!tray.lends_adapter(name)) {
        (cold ? plan.after : plan.plain).push_back(name);
      } else if (!cold) {
        const bool reboots = !call.features.empty() || to_reboot.contains(name);
        (reboots ? plan.gated : plan.left_on).push_back(name);
      }
    }
  }
  return plan;
}

// Slurm waits for a boot that will not come, so it is told to stop. The UNDRAIN of a node that is
// not drained only makes Slurm ask slurmd to register at once.
void wake_left_on(const Names& hosts, bool dry_run) {
  if (hosts.empty()) return;
  for (const auto& host : read_slurm({.nodes = hosts}).nodes) {
    if (!host.powering_up) continue;
    log("{} was left running for its client, and needs no boot", host.name);
    Changes changes{{.kind = Change::Kind::end_power_up, .node = host.name}};
    if (!host.drained()) changes.push_back({.kind = Change::Kind::undrain, .node = host.name});
    if (!dry_run) change_slurm(changes);
  }
}

// One that is still booting may register in a way that Slurm accepts. Telling Slurm to stop waiting
// just after that would have it power the host down.
void wake_once_registered(Names hosts, const SlurmView& view, const Settings& settings,
                          bool dry_run) {
  for (const Uptime give_up = now().uptime + settings.host_boot_time;; sleep_for(1s)) {
    const auto running = hint(settings, hosts, view);
    Names settled;
    for (const auto& host : std::exchange(hosts, {})) {
      const bool boots = running.contains(host) && !running.at(host).registered;
      (boots && now().uptime < give_up ? hosts : settled).push_back(host);
    }
    with_patience([&] { wake_left_on(settled, dry_run); });
    if (hosts.empty()) return;
  }
}

// Slurm did not ask for these hosts, so it marks them DOWN when they register, unless a job has
// asked for them by then. We caused that, and undo it.
void excuse_boots(Names hosts, const SlurmView& before, const Settings& settings) {
  const NodeIndex earlier = index_nodes(before);
  std::erase_if(hosts, [&](const auto& name) {
    return !earlier.contains(name) || !earlier.at(name)->powered_down || earlier.at(name)->down;
  });
  std::map<std::string, std::string> reasons;  // As last read before the boot.
  for (const auto& name : hosts) reasons[name] = earlier.at(name)->reason;
  for (const Uptime give_up = now().uptime + settings.host_boot_time;
       !hosts.empty() && now().uptime < give_up;) {
    sleep_for(slurm_retry);
    hosts = with_patience([&] {
      Names booting;
      Names drained;
      Changes changes;
      for (const auto& host : read_slurm({.nodes = hosts}).nodes) {
        if (host.powered_down && !host.down) {
          booting.push_back(host.name);
          reasons[host.name] = host.reason;
        }
        // Slurm sets no reason where there is one, such as that of our last undrain.
        const bool for_the_boot =
            host.reason == "Node unexpectedly rebooted" || host.reason == reasons.at(host.name);
        const auto own = record_of(host);
        if (!host.down || host.has_reboot() ||
            (own ? own->cycled || own->earlier.down || own->cause == Cause::request
                 : !for_the_boot)) {
          continue;
        }
        if (!host.drained() && !host.powered_down) {
          changes.push_back({.kind = Change::Kind::resume, .node = host.name, .reason = "resumed"});
          continue;
        }
        // A resume ends an admin's drain too. The host's daemon is sure to put that back.
        Record record = on_top_of(host, released({.cycled = true}, host.name + " has booted"));
        record.earlier.down = false;
        changes.push_back(put_record(host, record));
        drained.push_back(host.name);
      }
      change_slurm(changes);
      hint(settings, drained, before);
      return booting;
    });
  }
}

void cold_start(const Plan& plan, const Config& config, const PowerCall& call,
                const SlurmView& view, GoingOff& marks) {
  const Settings& settings = config.settings;
  // Nothing shows that a host boots, and ResumeCommand may reboot one that does. So a host that one
  // of our commands may just have switched on gets the command that is safe to repeat.
  const NodeIndex nodes = index_nodes(view);
  Names may_boot;
  Names off;
  for (const auto& host : plan.cold) {
    const Node& node = *nodes.at(host);
    const bool was_out = record_of(node).value_or(Record()).cycled || !node.claims.empty();
    (was_out && !settings.power_on_command.empty() ? may_boot : off).push_back(host);
  }
  call.run("ResumeCommand", settings.resume_command, off, settings);
  for (const auto& host : call.dry_run ? Names() : may_boot) switch_power(settings, {host}, true);
  if (!plan.cold.empty() && !call.dry_run) {
    // The client needs the other half of ResumeTimeout for its own boot.
    const auto limit = std::min(settings.host_boot_time, view.settings.value().resume_timeout / 2);
    const Names late = await_hosts(settings, plan.cold, view, limit);
    if (!late.empty())
      log("{} is not up yet; its clients cannot wait longer", compress_hostlist(late));
  }
  marks.unmark(plan.cold);
  call.run("ResumeCommand", settings.resume_command, plan.after, settings);
  if (!call.dry_run) excuse_boots(plan.cold, view, settings);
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
  const Plan plan = make_plan(config, named, call, view);
  const std::unordered_set<std::string> cold(plan.cold.begin(), plan.cold.end());
  for (const auto& tray : config.trays_of(named)) {
    if (!cold.contains(tray.host)) marks.unmark({tray.host});
  }

  // Each part has its own ResumeTimeout running, so none waits for another.
  bool ok = true;
  together({[&] { call.run("ResumeCommand", settings.resume_command, plan.plain, settings); },
            [&] { cold_start(plan, config, call, view, marks); },
            [&] { ok = gate(plan.gated, call, settings); },
            [&] { wake_once_registered(plan.left_on, view, settings, call.dry_run); }});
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
  while (!std::ranges::all_of(waves, has_ended)) sleep_for(Background::poll_interval);
  for (auto& wave : waves) wave.get();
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
