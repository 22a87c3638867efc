// sharediod, with the shipped agent, and the prolog.
#include "tests/model/tray/world.h"

namespace sharedio::model {
namespace {

// A host that waits for its client's answer would go on looking.
constexpr int max_looks = 10;

}  // namespace

Agent World::agent_of(const State& state, int node) const {
  const Machine& machine = state.machines.at(node);
  Agent agent(rules_.at(node), *machine.memory,
              {.has_read = true, .from_boot = machine.hears_launches, .has_launch = true});
  const char* port = state.has_link(node) ? "ACTIVE" : "DOWN";
  agent.on_ports({{.device = "ib0", .number = 1, .link_layer = "InfiniBand", .state = port}}, {},
                 state.now_on(node));
  return agent;
}

void World::tell(State& state, int node, const std::function<void(Agent&, Now)>& event) {
  Machine& machine = state.machines.at(node);
  if (!machine.has_daemon) return;
  Agent agent = agent_of(state, node);
  event(agent, state.now_on(node));
  if (agent.memory() != *machine.memory) machine.wake();
  machine.memory.set(agent.memory());
  machine.hears_launches = agent.hearing().from_boot;
}

std::optional<Peer> World::ask(const State& state, int node) {
  const Machine& machine = state.machines.at(node);
  if (!machine.has_daemon) return std::nullopt;
  Peer peer = agent_of(state, node).describe(state.now_on(node));
  peer.acknowledged = peer.acknowledged && (node == host || machine.writes->empty());
  return peer;
}

void World::call(State& state, std::optional<int> from, int to, const Look& look,
                 const std::optional<Peer>& caller, Result& result) {
  if (state.is_cut_off && (from == host || to == host)) return;
  tell(state, to, [&](Agent& agent, Now now) {
    if (caller) agent.on_peer(name_of(from.value()), *caller, now);
    agent.on_claims(look.claims, now);
    if (look.call == Call::prepare) agent.on_prepare(caller.value().boot, look.claims, now);
  });
  if (look.call != Call::status) state.machines.at(to).wake();
  if (auto peer = ask(state, to)) {
    result.peers.emplace(name_of(to), std::move(*peer));
  } else if (!state.machines.at(to).is_dark()) {
    result.refused.push_back(name_of(to));
  }
}

const World::Round& World::round_of(const State& state, int node) {
  const State seen = state.as_seen();
  const auto [round, is_new] = rounds_.at(node).try_emplace(std::string(seen.bytes()));
  if (is_new) round->second = run_round(seen, node);
  return round->second;
}

bool World::run_daemon(State& state, int node) {
  const Round& round = round_of(state, node);
  state.machines = round.machines;
  return round.may_open;
}

Result World::answer(State& state, int node, const Look& look, const Peer& caller) {
  Result result;
  if (!look.peers.empty()) call(state, node, 1 - node, look, caller, result);
  if (look.query) result.view = read(state, *look.query);
  return result;
}

// Lets a copy of the agent sleep on, while nothing changes.
Timer World::timer_of(Agent agent, State state, int node) {
  const Now start = state.now_on(node);
  Timer timer = Timer::none;
  for (Duration slept{}; slept <= claim_linger;) {
    const Now now{start.uptime + slept,
                  start.wall + std::chrono::floor<std::chrono::seconds>(slept)};
    const Step step = agent.next(now);
    if (const auto* sleep = std::get_if<Sleep>(&step)) {
      slept = sleep->until - start.uptime;
      continue;
    }
    const auto* look = std::get_if<Look>(&step);
    if (look == nullptr || (look->query && slept != state_save_delay)) return Timer::polls;
    if (look->query) timer = Timer::once;
    agent.done(answer(state, node, *look, agent.describe(now)), now);
  }
  return timer;
}

World::Round World::run_round(State state, int node) {
  Machine& machine = state.machines.at(node);
  const Now now = state.now_on(node);
  Agent agent = agent_of(state, node);
  // With no word from its client, a host would not ask it for its jobs.
  if (node == host) agent.on_peer(name_of(client), {.jobs = std::vector<JobId>()}, now);
  Step step = agent.next(now);
  bool wants_jobs = false;
  for (int looks = 0; looks < max_looks && std::holds_alternative<Look>(step); ++looks) {
    const Look& look = std::get<Look>(step);
    const bool reads_jobs = look.query && look.query->jobs;
    const bool fails = reads_jobs && state.hides_jobs;
    wants_jobs = wants_jobs || reads_jobs;
    Result result = answer(state, node, look, agent.describe(now));
    // Only a new agent's first reading has the whole table, and this stands for one that lives on.
    if (reads_jobs && looks == 0) result.view.value().jobs.reset();
    if (fails) result.view.reset();
    agent.done(std::move(result), now);
    if (fails) agent.on_hint();  // Its pause takes no time.
    step = agent.next(now);
  }
  machine.memory.set(agent.memory());
  if (const auto* write = std::get_if<Write>(&step)) machine.writes.set(write->changes);
  machine.resets = std::holds_alternative<Reset>(step);
  machine.timer = std::holds_alternative<Sleep>(step) ? timer_of(agent, state, node) : Timer::polls;
  return {.machines = state.machines,
          .may_open = std::holds_alternative<Sleep>(step) && agent.may_open(now).ready,
          .may_launch = agent.may_launch(now).ready,
          .wants_jobs = wants_jobs};
}

// The seal, and then the link. That is judged by the node's daemon, or else by sharedio-launch.
bool World::may_start_job(const State& state, int node) {
  const Machine& machine = state.machines.at(node);
  const auto word = state.is_cut_off && node != host ? std::nullopt : ask(state, host);
  const Node& shown = *state.nodes[host];
  const bool lacks_copy = node != host && !word && !machine.memory->has_heard_host;
  const SlurmSettings settings = read(state, {.settings = true}).settings.value();
  return may_launch(machine.memory->claims, word ? &*word : nullptr, &shown, tray, name_of(node))
             .ready &&
         (!lacks_copy || may_launch_without_copy(shown, settings, state.now_on(node)).ready) &&
         (state.has_link(node) || (machine.has_daemon && round_of(state, node).may_launch));
}

}  // namespace sharedio::model
