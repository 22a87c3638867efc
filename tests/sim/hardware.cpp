// Power, boots and links.
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/config/config.h"
#include "common/runner/perform.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

// As in `sharedio wait`.
constexpr std::chrono::seconds slurmd_margin = 6s;
constexpr Duration daemon_patience = 10s;
constexpr Duration drain_patience = 2s;
constexpr Duration ask_again = 250ms;

std::string config_for(const Setup& setup) {
  constexpr std::array policies{"drain", "reboot", "power-off"};
  return fmt::format(
      "HostNode={} ClientNodes={} ClientPolicy={}\nLinkStableTime={}\nBackfill={}\n"
      "LaunchWaitTime=4\nAsapCheckTime=5\nAdapterWaitTime=8\nResetWaitTime=5\nHostBootTime=30\n"
      "{}ControllerRebootCommand=/bmc/reboot\nPowerOnCommand=/bmc/on\n"
      "PowerOffCommand=/bmc/off\nSuspendCommand=/bmc/off\nResumeCommand=/bmc/resume\n"
      "Task=update Command=/update\n",
      setup.nodes.front(), join({setup.nodes.begin() + 1, setup.nodes.end()}, ","),
      policies.at(static_cast<int>(setup.policy)), setup.link_stable_time / 1s,
      setup.backfill ? "yes" : "no", setup.has_check ? "CheckCommand=/check\n" : "");
}

SlurmSettings slurm_settings_for(const Setup& setup) {
  // The manual has ResumeTimeout cover two boots, where a client has to be switched on.
  const bool two_boots = setup.power_saving || setup.policy == ClientPolicy::power_off;
  return {.return_to_service = setup.return_to_service,
          .resume_timeout = two_boots ? 60s : 30s,
          .slurm_user = ::geteuid(),
          .reboot_from_controller = setup.reboot_from_controller,
          .power_saving = setup.power_saving};
}

}  // namespace

World::World(const Setup& setup, Dice dice, Tracing tracing)
    : config_text(config_for(setup)),
      config(parse_config(config_text, default_config_path)),
      dice(dice),
      slurm(clock, setup.nodes, slurm_settings_for(setup)),
      machines(setup.nodes.size()),
      referee(*this),
      is_slow(setup.is_slow),
      suspends(setup.power_saving),
      tracing_(tracing),
      slurmd_timeout_(setup.slurmd_timeout),
      shown_(setup.nodes.size(), "IDLE") {
  slurm.is_24_11 = setup.is_24_11;
  slurm.has_slurmdbd = setup.has_slurmdbd;
  slurm.idle_on_node_suspend = setup.idle_on_node_suspend;
  // Lenovo's procedure, an update that needs a reboot, and a flash from outside.
  files["/lenovo"] =
      "Task=update On=host\nReboot=host\nTask=update "
      "On=clients\nPower=off\nRun=/reseat\nPower=on\nCheck=/check\n";
  files["/update"] = "Task=update\nReboot=all\n";
  files["/flash"] = "Run=/flash\n";
  for (int node = 0; node < size(); ++node) {
    Machine& machine = machines[node];
    machine.rules = rules_for(config.for_node(setup.nodes[node]));
    machine.rules.configured_nodes = setup.cluster_size;
    machine.cache = {.boot = "b1", .link = {.seen = true, .judged = true, .up = true}};
    machine.slurmd = true;
    machine.slurmd_start = now_on(node).booted();
    slurm.register_node(slurm.nodes[node], machine.slurmd_start, machine.slurmd_start);
    start_daemon(node);
  }
  slurm.save();
  clock.start(run_controller(), this->dice.between(0s, 1s));
}

int World::index_of(std::string_view name) const {
  return static_cast<int>(std::ranges::find(slurm.nodes, name, &Node::name) - slurm.nodes.begin());
}

void World::report_ports(int node) {
  tell(node, [&](Agent& agent, Now now) {
    const char* state = machines[node].link ? "ACTIVE" : "DOWN";
    agent.on_ports({{.device = "ib0", .number = 1, .link_layer = "InfiniBand", .state = state}}, {},
                   now);
  });
}

void World::set_link(int node, bool up) {
  if (std::exchange(machines[node].link, up) == up) return;
  tell_story("{}: link {}", name(node), up ? "up" : "down");
  if (!up) machines[node].running.clear();
  report_ports(node);
}

Task World::train_link(int node) {
  co_await clock.sleep(dice.between(0s, 3s));
  const Machine& machine = machines[node];
  if (machines[host].powered && machine.powered && !machine.cable_fault && !machine.lacks_adapter) {
    set_link(node, true);
  }
}

void World::set_cable(int node, bool good) {
  machines[node].cable_fault = !good;
  machines[node].had_link_fault |= !good;
  if (good) {
    clock.start(train_link(node));
  } else {
    set_link(node, false);
  }
}

// slurmd is restarted, and so registers.
void World::set_memory(int node, bool good) {
  machines[node].lacks_memory = !good;
  machines[node].must_register = machines[node].slurmd;
  if (machines[node].slurmd) tell(node, [](Agent& told, Now now) { told.on_slurmd_start(now); });
}

void World::launch_slurmd(int node) {
  Machine& machine = machines[node];
  note("{}: slurmd starts", name(node));
  tell(node, [](Agent& told, Now now) { told.on_slurmd_start(now); });
  machine.slurmd = machine.must_register = true;
  machine.slurmd_start = clock.wall();
}

// Its jobs run on.
Task World::stop_slurmd(int node, Duration length) {
  Machine& machine = machines[node];
  const int boots = machine.boots;
  if (!std::exchange(machine.slurmd, false)) co_return;
  co_await clock.sleep(length);
  if (machine.boots != boots || !machine.powered || machine.stopping) co_return;
  launch_slurmd(node);
}

void World::halt(int node) {
  Machine& machine = machines[node];
  kill_daemon(node);
  for (Process*& gate : machine.gates) Clock::kill(gate);
  for (auto& program : programs) {
    if (program.node == node) signal(program, SIGKILL);
  }
  machine.slurmd = false;
  machine.running.clear();
}

void World::power_off(int node, bool by_us) {
  tell_story("{}: power off", name(node));
  at_each_change();
  referee.on_power_off(node, by_us);
  halt(node);
  machines[node].powered = false;
  for (int other = 0; other < size(); ++other) {
    if (other == node || node == host) set_link(other, false);
  }
  if (node == host && adapter_losses > 0 && machines[1].powered) {
    --adapter_losses;
    machines[1].lacks_adapter = machines[1].had_link_fault = true;
  }
  if (!machines[node].stays_off) switch_on(node);
}

void World::switch_on(int node) {
  machines[node].stays_off = false;
  machines[node].init = clock.start(boot(node), dice.between(2s, 5s));
}

// A BMC cuts the power, or returns while the node shuts down.
void World::switch_off(int node) {
  Machine& machine = machines[node];
  machine.stays_off = true;
  if (machine.powered && machine.stopping) return;
  Clock::kill(machine.init);
  if (!machine.powered) return;
  referee.on_switch_off(node);
  if (dice.one_in(2)) return power_off(node, true);
  tell_story("{}: begins to shut down", name(node));
  machine.stopping = true;
  machine.init = clock.start(go_down(node, true));
}

void World::crash(int node) {
  if (!machines[node].powered) return;
  Clock::kill(machines[node].init);
  power_off(node, false);
}

void World::pull_tray() {
  tell_story("the tray is pulled");
  is_pulled = true;
  for (int node = size() - 1; node >= 0; --node) {
    Machine& machine = machines[node];
    machine.stays_off = true;
    Clock::kill(machine.init);
    referee.on_switch_off(node);
    power_off(node, true);
  }
}

void World::put_tray_back(bool boots) {
  tell_story("the tray is put back");
  is_pulled = false;
  for (int node = 0; boots && node < size(); ++node) switch_on(node);
}

Task World::lose_power(int node, Duration length) {
  Machine& machine = machines[node];
  if (!machine.powered || machine.stays_off) co_return;
  machine.stays_off = true;
  crash(node);
  const int boots = machine.boots;
  co_await clock.sleep(length);
  if (machine.stays_off && machine.boots == boots && !is_pulled) switch_on(node);
}

void World::shut_down(int node, bool planned) {
  Machine& machine = machines[node];
  if (!machine.powered || std::exchange(machine.stopping, true)) return;
  tell_story("{}: begins to shut down", name(node));
  at_each_change();
  if (planned) referee.on_reset(node);
  Clock::kill(machine.init);
  machine.init = clock.start(go_down(node, planned));
}

// The link outlasts the services.
Task World::go_down(int node, bool planned) {
  // The daemon takes its own RebootCommand for done within moments.
  co_await clock.sleep(10ms);
  tell(node, [](Agent& agent, Now now) { agent.on_shutdown(now); });
  co_await clock.sleep(dice.between(100ms, 4s));
  if (planned) referee.on_halt(node);
  halt(node);
  co_await clock.sleep(dice.between(0s, 4s));
  power_off(node, planned);
}

Task World::boot(int node) {
  Machine& machine = machines[node];
  tell_story("{}: boots", name(node));
  referee.on_boot(node);
  machine.powered = true;
  machine.stopping = machine.lacks_adapter = false;
  machine.journal.reset();
  machine.tasks.clear();
  machine.booted = clock.now();
  machine.cache = {.boot = fmt::format("b{}", ++machine.boots)};
  for (int other = 0; other < size(); ++other) {
    if (other == node || node == host) clock.start(train_link(other));
  }
  co_await clock.sleep(dice.between(100ms, 1s));
  start_daemon(node);
  co_await start_slurmd(node);
}

// `sharedio wait`, and then slurmd.
Task World::start_slurmd(int node) {
  Machine& machine = machines[node];
  const auto& agent = machine.agent;
  const WallTime start = clock.wall();
  bool ready = false;
  for (Duration heard = clock.now(); clock.now() - heard < daemon_patience;) {
    if (agent) {
      heard = clock.now();
      ready = agent->may_open(now_on(node)).ready;
      const WallTime awaited = agent->boot_deadline();
      const WallTime deadline =
          awaited != WallTime{} ? awaited : start + slurm.settings.resume_timeout;
      if (ready || clock.wall() >= deadline - slurmd_margin) break;
    }
    co_await clock.sleep(ask_again);
  }
  tell(node, [](Agent& told, Now now) { told.on_boot_wait_over(now); });
  for (Duration waited{}; !ready && agent && waited < drain_patience; waited += ask_again) {
    const Node* self = agent->view().find(name(node));
    if (self != nullptr && (self->drained() || self->powering_up)) break;
    co_await clock.sleep(ask_again);
  }
  co_await clock.sleep(dice.between(10ms, 500ms));
  launch_slurmd(node);
  if (slurm.up) register_node(node);
}

}  // namespace sharedio::sim
