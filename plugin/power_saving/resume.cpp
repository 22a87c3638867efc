// sharedio-resume: Slurm's ResumeProgram. Slurm calls it for three things that look alike: a node
// that is off, a host that sharedio-suspend left running, and a running node that a job wants
// rebooted.
#include <future>
#include <unordered_set>

#include "common/runner/await_hosts.h"
#include "common/runner/controller_gate.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"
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

Plan make_plan(const Config& config, const Names& named, const PowerCall& call,
               const SlurmView& view) {
  const std::unordered_set<std::string> wanted(named.begin(), named.end());
  const auto trays = config.trays_of(named);
  const NodeIndex nodes = index_nodes(view);
  const auto running = hint(config.settings, nodes_of(trays), view);
  std::unordered_set<std::string> to_reboot;
  for (const auto& job : view.jobs.value()) {
    if (job.state == JobState::configuring && job.wants_reboot)
      to_reboot.insert(job.nodes.begin(), job.nodes.end());
  }

  Plan plan;
  for (const auto& tray : trays) {
    // An awake client proves that its host has power, even if no daemon says so.
    const bool host_runs = std::ranges::any_of(tray.nodes(), [&](const auto& name) {
      if (running.contains(name) || !nodes.contains(name)) return true;
      const Node& node = *nodes.at(name);
      return !node.powered_down && !node.powering_up && !node.not_responding;
    });
    const bool cold = tray.shares_adapter() && !host_runs;
    if (cold) plan.cold.push_back(tray.host);
    for (const auto& name : tray.nodes()) {
      if (!wanted.contains(name)) continue;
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
void wake_left_on(const Names& hosts, const SlurmView& view, bool dry_run) {
  const NodeIndex nodes = index_nodes(view);
  for (const auto& host : hosts) {
    if (!nodes.contains(host) || !nodes.at(host)->powering_up) continue;
    log("{} was left running for its client, and needs no boot", host);
    Changes changes{{.kind = Change::Kind::end_power_up, .node = host}};
    if (!nodes.at(host)->drained())
      changes.push_back({.kind = Change::Kind::undrain, .node = host});
    if (!dry_run) change_slurm(changes);
  }
}

void cold_start(const Plan& plan, const Config& config, const PowerCall& call,
                const SlurmView& view) {
  const Settings& settings = config.settings;
  call.run("ResumeCommand", settings.resume_command, plan.cold, settings);
  if (!plan.after.empty() && !call.dry_run) {
    // The client needs the other half of ResumeTimeout for its own boot.
    const auto limit = std::min(settings.host_boot_time, view.settings.value().resume_timeout / 2);
    const Names late = await_hosts(settings, plan.cold, view, limit);
    if (!late.empty())
      log("{} is not up yet; its clients cannot wait longer", compress_hostlist(late));
  }
  call.run("ResumeCommand", settings.resume_command, plan.after, settings);
}

int resume(const PowerCall& call) {
  const Config config = load_config(call.config_path);
  const Settings& settings = config.settings;
  const Names named = expand_hostlist(call.hostlist);
  const auto trays = config.trays_of(named);
  if (settings.mode == Mode::observe || std::ranges::none_of(trays, &Tray::shares_adapter)) {
    if (settings.mode == Mode::observe) log("observe: would power hosts on before their clients");
    call.run("ResumeCommand", settings.resume_command, named, settings);
    return exit_ok;
  }
  const SlurmView view = read_slurm({.nodes = nodes_of(trays), .jobs = true, .settings = true});
  const Plan plan = make_plan(config, named, call, view);

  // Each part has its own ResumeTimeout running, so none waits for another.
  auto plain = std::async(std::launch::async, [&] {
    call.run("ResumeCommand", settings.resume_command, plan.plain, settings);
  });
  auto cold = std::async(std::launch::async, [&] { cold_start(plan, config, call, view); });
  auto gated = std::async(std::launch::async, [&] {
    if (call.dry_run) call.run("the gate, then ResumeCommand,", {}, plan.gated, settings);
    return call.dry_run || gate_from_controller(call.config_path, plan.gated, call.features,
                                                RebootBy::resume_command);
  });
  wake_left_on(plan.left_on, view, call.dry_run);
  plain.get();
  cold.get();
  return gated.get() ? exit_ok : exit_fault;
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  return sharedio::power_saving_main(
      argc, argv, "Slurm's ResumeProgram: powers hosts on first, and gates their reboots.",
      sharedio::resume);
}
