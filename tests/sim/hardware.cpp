// Power, boots and links.
#include <algorithm>

#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

constexpr std::chrono::seconds resume_timeout = 30s;
// As in `sharedio wait`.
constexpr std::chrono::seconds slurmd_margin = 6s;
constexpr Duration daemon_patience = 10s;
constexpr Duration drain_patience = 2s;
constexpr Duration ask_again = 250ms;

}  // namespace

World::World(const Setup& setup, std::uint64_t seed, bool traced)
    : dice(seed),
      slurm(clock, setup.nodes,
            {.return_to_service = setup.return_to_service, .resume_timeout = resume_timeout}),
      machines(setup.nodes.size()),
      referee(*this),
      traced_(traced),
      shown_(setup.nodes.size()) {
  slurm.keeps_reasons = setup.keeps_reasons;
  const Tray tray{.host = setup.nodes.front(),
                  .clients = {setup.nodes.begin() + 1, setup.nodes.end()}};
  for (int node = 0; node < size(); ++node) {
    Machine& machine = machines[node];
    machine.rules = {.node = setup.nodes[node],
                     .tray = tray,
                     .configured_nodes = setup.cluster_size,
                     .link_stable_time = setup.link_stable_time,
                     .asap_check_time = 5s};
    machine.cache = {.boot = "b1", .link = {.seen = true, .judged = true, .up = true}};
    machine.slurmd = true;
    machine.slurmd_start = now_on(node).booted();
    slurm.register_node(slurm.nodes[node], machine.slurmd_start, machine.slurmd_start);
    start_daemon(node);
  }
  slurm.save();
  clock.start(run_controller(), dice.between(0s, 1s));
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
  note("{}: link {}", name(node), up ? "up" : "down");
  if (!up) machines[node].running.clear();
  report_ports(node);
}

Task World::train_link(int node) {
  co_await clock.sleep(dice.between(0s, 3s));
  if (machines[host].powered && machines[node].powered && !machines[node].cable_fault) {
    set_link(node, true);
  }
}

void World::set_cable(int node, bool good) {
  machines[node].cable_fault = !good;
  if (good) {
    clock.start(train_link(node));
  } else {
    set_link(node, false);
  }
}

void World::halt(int node) {
  Machine& machine = machines[node];
  kill_daemon(node);
  for (Process*& gate : machine.gates) Clock::kill(gate);
  machine.slurmd = false;
  machine.running.clear();
}

void World::power_off(int node, bool by_us) {
  note("{}: power off", name(node));
  referee.on_power_off(node, by_us);
  halt(node);
  machines[node].powered = false;
  for (int other = 0; other < size(); ++other) {
    if (other == node || node == host) set_link(other, false);
  }
  machines[node].init = clock.start(boot(node), dice.between(2s, 5s));
}

void World::crash(int node) {
  Clock::kill(machines[node].init);
  power_off(node, false);
}

void World::shut_down(int node, bool planned) {
  Machine& machine = machines[node];
  if (!machine.powered || std::exchange(machine.stopping, true)) return;
  note("{}: begins to shut down", name(node));
  if (planned) referee.on_reset(node);
  Clock::kill(machine.init);
  machine.init = clock.start(go_down(node, planned));
}

// The link outlasts the services.
Task World::go_down(int node, bool planned) {
  if (!planned) tell(node, [](Agent& agent, Now now) { agent.on_shutdown(now); });
  co_await clock.sleep(dice.between(100ms, 4s));
  if (planned) referee.on_halt(node);
  halt(node);
  co_await clock.sleep(dice.between(0s, 4s));
  power_off(node, planned);
}

Task World::boot(int node) {
  Machine& machine = machines[node];
  note("{}: boots", name(node));
  machine.powered = true;
  machine.stopping = false;
  machine.refusing_gates = 0;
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
      const WallTime deadline = awaited != WallTime{} ? awaited : start + resume_timeout;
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
  note("{}: slurmd starts", name(node));
  tell(node, [](Agent& told, Now) { told.on_slurmd_start(); });
  machine.slurmd = machine.must_register = true;
  machine.slurmd_start = clock.wall();
  if (slurm.up) register_node(node);
}

}  // namespace sharedio::sim
