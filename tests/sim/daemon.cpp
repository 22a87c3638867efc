// sharediod's worker and the gate. Every message takes time, and may be late or lost.
#include "common/arguments/command.h"
#include "common/protocol/request.h"
#include "common/runner/controller_gate.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

constexpr Duration call_deadline = 1500ms;

constexpr std::array call_names{"status", "hint", "prepare"};

}  // namespace

Clock::Pause World::travel() {
  at_each_step();
  if (loses_message()) return clock.sleep(dice.between(100ms, 4s));
  return clock.sleep(dice.between(1ms, is_slow && dice.one_in(8) ? 500ms : 20ms));
}

void World::start_daemon(int node) {
  Machine& machine = machines[node];
  if (machine.agent || !machine.powered || (machine.stopping && !machine.slurmd)) return;
  note("{}: daemon starts", name(node));
  machine.agent.emplace(machine.rules, machine.cache);
  report_ports(node);
  machine.daemon = clock.start(run_daemon(node));
}

void World::kill_daemon(int node) {
  Machine& machine = machines[node];
  if (!machine.agent) return;
  machine.cache = machine.agent->memory();
  machine.agent.reset();
  machine.asleep = false;
  Clock::kill(machine.daemon);
}

Task World::run_daemon(int node) {
  Machine& machine = machines[node];
  Agent& agent = machine.agent.value();
  Versions seen{};
  const Writer writer{name(node), seen};
  const auto read_journal = [&] {
    if (const auto journal = std::exchange(machine.journal, std::nullopt))
      agent.on_handed_back(*journal, now_on(node));
  };
  for (read_journal();;) {
    const Phase before = agent.memory().request.phase;
    const Step step = agent.next(now_on(node));
    const Phase phase = agent.memory().request.phase;
    if (phase != before) note("{}: phase {}", name(node), name_of(phase));
    Result result;
    if (const auto* sleep = std::get_if<Sleep>(&step)) {
      machine.asleep = true;
      co_await clock.sleep(std::min<Duration>(sleep->until - now_on(node).uptime, 1h));
      machine.asleep = false;
      continue;
    }
    if (const auto* wanted = std::get_if<Look>(&step)) {
      co_await look(node, *wanted, result, seen);
      if (result.view) referee.on_reading(node, *result.view->find(name(node)), seen[node]);
    } else if (const auto* changes = std::get_if<Write>(&step)) {
      co_await write(writer, changes->changes, result.error);
    } else if (const auto* power = std::get_if<Power>(&step)) {
      const std::string command = power->on ? "/bmc/on" : "/bmc/off";
      note("{} runs {} {}", name(node), command, join(power->nodes, ","));
      for (const auto& client : power->nodes) {
        bool ok = true;
        co_await call_bmc(command, index_of(client), ok);
        if (!ok) result.error = "the BMC does not answer";
        result.switched[client] = ok ? "" : result.error;
      }
      for (const auto& client : result.error.empty() && !power->on ? power->nodes : Names()) {
        while (machines[index_of(client)].powered && machines[index_of(client)].stays_off)
          co_await clock.sleep(500ms);
      }
    } else {
      at_each_step();
      co_await clock.sleep(5ms);
      shut_down(node, true);
      co_await clock.sleep(5ms);
    }
    read_journal();
    agent.done(std::move(result), now_on(node));
  }
}

Task World::look(int node, const Look& look, Result& result, Versions& seen) {
  if (!look.peers.empty()) {
    const Message message{look.call, machines[node].agent.value().describe(now_on(node)),
                          look.claims};
    bool waits = false;
    for (const auto& peer : look.peers) {
      const int to = index_of(peer);
      co_await call(node, to, message, result);
      // A port that nobody listens on is refused at once.
      waits |= !result.peers.contains(peer) && (machines[to].agent || !machines[to].slurmd);
    }
    if (waits) co_await clock.sleep(call_deadline);
  }
  if (look.query) co_await read(*look.query, result, seen);
}

Task World::call(int from, int to, const Message& message, Result& result) {
  co_await travel();
  if ((from != on_controller && machines[from].cut_off) || machines[to].cut_off) co_return;
  if (!machines[to].agent) {
    if (machines[to].slurmd) result.refused.push_back(name(to));
    co_return;
  }
  if (loses_message()) {
    note("a call to {} is lost or late", name(to));
    if (dice.one_in(2)) clock.start(deliver_late(from, to, message), dice.between(0s, 3s));
    co_return;
  }
  Peer reply = answer(from, to, message);
  if (message.on_arrival) message.on_arrival();
  co_await travel();
  result.peers.emplace(name(to), std::move(reply));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it outlives its caller.
Task World::deliver_late(int from, int to, Message message) {
  if (machines[to].agent) answer(from, to, message);
  co_return;
}

Peer World::answer(int from, int to, const Message& message) {
  const Call kind = message.kind;
  if (kind != Call::status) {
    note("{}: {} from {}", name(to), call_names.at(static_cast<int>(kind)),
         from == on_controller ? "the controller" : name(from));
  }
  tell(to, [&](Agent& agent, Now now) {
    if (message.caller) agent.on_peer(name(from), *message.caller, now);
    agent.on_claims(message.claims, now);
    if (kind == Call::hint) agent.on_hint();
    if (kind == Call::prepare)
      agent.on_prepare(message.caller ? message.caller->boot : "", message.claims, now);
  });
  return machines[to].agent.value().describe(now_on(to));
}

// One question of the prolog: `answer_launch` in the daemon, or else sharedio-launch.
Task World::check_launch(int node, JobId job, Verdict& verdict) {
  Machine& machine = machines[node];
  const auto own_verdict = [&] {
    tell(node, [&](Agent& agent, Now now) { agent.on_launch(job, now); });
    if (machine.agent) return machine.agent->may_launch(now_on(node));
    return machine.link ? Verdict() : Verdict{false, "the link is down"};
  };
  if (machine.agent) verdict = own_verdict();
  if (machine.agent && !verdict.ready) co_return;

  const Memory memory = machine.agent ? machine.agent->memory() : machine.cache;
  Result result;
  const Message question;
  if (node != host) co_await call(node, host, question, result);
  if (node == host && machine.agent)
    result.peers[name(host)] = machine.agent->describe(now_on(host));
  const Peer* word = result.peers.empty() ? nullptr : &result.peers.begin()->second;
  const bool lacks_copy = node != host && word == nullptr && !memory.has_heard_host;
  const SlurmQuery query{.nodes = {name(host)}, .settings = lacks_copy};
  Versions seen{};
  if (!vouches(word)) co_await read(query, result, seen);
  const Node* record = result.view ? &result.view->nodes.front() : nullptr;
  verdict = may_launch(memory.claims, word, record, machine.rules.tray, name(node));
  if (verdict.ready && lacks_copy && result.view)
    verdict = may_launch_without_copy(*record, result.view->settings.value(), now_on(node));
  if (!verdict.ready) tell(node, [](Agent& agent, Now) { agent.on_hint(); });
  if (verdict.ready) verdict = own_verdict();
}

// gate_this_node
Task World::run_gate(int node) {
  Machine& machine = machines[node];
  tell_story("{}: the gate runs", name(node));
  const Claims& copy = machine.agent ? machine.agent->memory().claims : machine.cache.claims;
  const std::string obstacle = node == host ? "no daemon" : obstacle_to_reboot(copy, name(host));
  if (obstacle.empty()) {
    shut_down(node, true);
    co_return;
  }
  referee.on_gate(node);
  if (node == host) tell(host, [](Agent& agent, Now now) { agent.on_gate(now); });
  while (node == host && machine.agent) {
    if (machine.agent->describe(now_on(host)).phase != Phase::looking) co_return;
    co_await clock.sleep(200ms);
    if (!machine.agent && machine.cache.request.phase == Phase::resetting) co_return;
  }
  const Program& refusal = start_program({"sharedio-reboot"}, node, [this, node, obstacle] {
    Machine& own = machines[node];
    const auto pass_on = [&](WallTime called) {
      if (node == host) tell(host, [&](Agent& agent, Now now) { agent.on_gate(now, called); });
      return node == host && own.agent;
    };
    const LocalGate local{own.cache.boot, [&](const Record& request) { own.journal = request; },
                          pass_on};
    refuse_reboots({name(node)}, obstacle, Stage::waiting, clock.wall(), local);
    return exit_ok;
  });
  co_await await_exit(refusal);
  tell(node, [](Agent& agent, Now) { agent.on_hint(); });
}

}  // namespace sharedio::sim
