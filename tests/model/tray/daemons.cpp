// sharediod, with the shipped agent, and the prolog.
#include "tests/model/tray/world.h"

namespace sharedio::model {
namespace {

// A host that waits for its client's answer would go on looking.
constexpr int max_looks = 8;

}  // namespace

Agent World::agent_of(const State& state, int node) const {
  Agent agent(rules_.at(node), *state.machines.at(node).memory);
  const char* port = state.has_link(node) ? "ACTIVE" : "DOWN";
  agent.on_ports({{.device = "ib0", .number = 1, .link_layer = "InfiniBand", .state = port}}, {},
                 state.now_on(node));
  return agent;
}

void World::tell(State& state, int node, const std::function<void(Agent&, Now)>& event) {
  if (!state.machines.at(node).has_daemon) return;
  Agent agent = agent_of(state, node);
  event(agent, state.now_on(node));
  state.machines.at(node).memory.set(agent.memory());
}

std::optional<Peer> World::ask(const State& state, int node) {
  const Machine& machine = state.machines.at(node);
  if (!machine.has_daemon) return std::nullopt;
  Peer peer = agent_of(state, node).describe(state.now_on(node));
  peer.informed = true;  // It starts with a round.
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
  if (auto peer = ask(state, to)) {
    result.peers.emplace(name_of(to), std::move(*peer));
  } else if (!state.machines.at(to).is_dark()) {
    result.refused.push_back(name_of(to));
  }
}

// Many states differ only in what no daemon sees.
const World::Round& World::round_of(const State& state, int node) {
  const State seen{.nodes = state.nodes,
                   .machines = state.machines,
                   .time = state.time,
                   .controller_started = state.controller_started,
                   .job = state.job == JobRun::in_prolog ? JobRun::running : state.job,
                   .job_node = state.job_node,
                   .is_cut_off = state.is_cut_off,
                   .issued = state.issued,
                   .has_bad_cable = state.has_bad_cable,
                   .hides_jobs = state.hides_jobs};
  const auto [round, is_new] = rounds_.at(node).try_emplace(std::string(seen.bytes()));
  if (is_new) round->second = run_round(seen, node);
  return round->second;
}

bool World::run_daemon(State& state, int node) {
  const Round& round = round_of(state, node);
  state.machines = round.machines;
  return round.may_open;
}

World::Round World::run_round(State state, int node) {
  Machine& machine = state.machines.at(node);
  const Now now = state.now_on(node);
  Agent agent = agent_of(state, node);
  Step step = agent.next(now);
  bool wants_jobs = false;
  for (int looks = 0; looks < max_looks && std::holds_alternative<Look>(step); ++looks) {
    const Look& look = std::get<Look>(step);
    const bool fails = look.query && look.query->jobs && state.hides_jobs;
    wants_jobs = wants_jobs || (look.query && look.query->jobs);
    Result result;
    if (!look.peers.empty()) call(state, node, 1 - node, look, agent.describe(now), result);
    if (look.query && !fails) result.view = read(state, *look.query);
    agent.done(std::move(result), now);
    if (fails) agent.on_hint();  // Its pause takes no time.
    step = agent.next(now);
  }
  machine.memory.set(agent.memory());
  if (const auto* write = std::get_if<Write>(&step)) machine.writes.set(write->changes);
  machine.resets = std::holds_alternative<Reset>(step);
  return {.machines = state.machines,
          .may_open = std::holds_alternative<Sleep>(step) && agent.may_open(now).ready,
          .may_launch = agent.may_launch(now).ready,
          .wants_jobs = wants_jobs};
}

// The seal, and then the link. That is judged by the node's daemon, or else by sharedio-launch.
bool World::may_start_job(const State& state, int node) {
  const Machine& machine = state.machines.at(node);
  const auto word = state.is_cut_off && node != host ? std::nullopt : ask(state, host);
  return may_launch(machine.memory->claims, word ? &*word : nullptr, &*state.nodes[host], tray,
                    name_of(node))
             .ready &&
         (state.has_link(node) || (machine.has_daemon && round_of(state, node).may_launch));
}

}  // namespace sharedio::model
