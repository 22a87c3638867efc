#include "daemon/sharediod/operations.h"

#include <malloc.h>

#include <algorithm>

#include "common/config/own_name.h"
#include "common/controller/messages.h"
#include "common/controller/system.h"
#include "common/core/hostlist.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/runner/launch_check.h"
#include "common/runner/peer_json.h"
#include "daemon/sharediod/health_monitor.h"
#include "daemon/sharediod/reporter.h"
#include "daemon/sharediod/status.h"
#include "daemon/sharediod/tasks.h"

namespace sharedio {
namespace {

JobId job_in(const Json& request) { return request.at("job").get<JobId>(); }

Json verdict_json(const State& state, const Verdict& verdict) {
  return {{"ready", verdict.ready || state.observes()}, {"why_not", verdict.why_not}};
}

Json tell_status(SharedState& shared, const Json&) {
  return shared.read([](const State& state) { return status_of(state, now()); });
}

Brief read_brief(const SharedState& shared) {
  return shared.read([](const State& state) { return brief_of(state, now()); });
}

// The JSON is built outside the lock, so that a long history holds up no launch.
Json tell_health(SharedState& shared, const Json&) {
  Json reply = shared.read([](const State& state) { return current_health(state); });
  reply["brief"] = read_brief(shared);
  return reply;
}

// sharedioctld is there, so what waits for it need wait no longer.
Json tell_brief(SharedState& shared, const Json&) {
  const Brief brief = read_brief(shared);
  if (!brief.unheard.empty()) flush_reports(shared, 0s);
  return {{"brief", brief}};
}

Json tell_system(SharedState&, const Json& request) {
  Json reply{{"system", describe_system()}};
  try {
    reply["kernel"] =
        kernel_lines(std::min(request.at("limit").get<std::size_t>(), max_kernel_lines_size));
  } catch (const std::exception& error) {
    reply["missing"] = error.what();
  }
  ::malloc_trim(0);
  return reply;
}

// It drains and releases nothing itself: the node judges its link afresh.
Json clear(SharedState& shared, const Json& request) {
  const WallTime time = std::min(request.at("time").get<WallTime>(), now().wall + 5min);
  const auto amend = shared.read([](const State& state) { return state.amend_health; });
  amend([time](History& history) { note_repair(history, time); });
  const auto is_done = [&](const State& state) {
    return state.health && state.health->repaired >= time;
  };
  if (!shared.await_for(2s, is_done))
    throw std::runtime_error("its driver does not answer, so this takes effect later");
  return Json::object();
}

Json tell_ready(SharedState& shared, const Json&) {
  return shared.read([](const State& state) {
    Verdict verdict = state.agent.may_open(now());
    const bool awaits_recall =
        state.reports() && !state.reporting.has_tried && !state.agent.memory().registered;
    if (verdict.ready && awaits_recall && now().wall < state.started + 5s)
      verdict = {false, "asking sharedioctld what earlier boots have left"};
    Json reply = verdict_json(state, verdict);
    const Node* self = state.agent.view().find(state.config.node);
    reply["boot_deadline"] = state.agent.boot_deadline();
    reply["resume_timeout"] = state.resume_timeout();
    reply["drained"] = self != nullptr && (self->drained() || self->powering_up);
    return reply;
  });
}

Json launch(SharedState& shared, const Json& request) {
  return shared.change([job = job_in(request), node = request.value("node", "")](State& state) {
    if (!state.is_named && is_node_name(node)) take_name(state, node);
    ++state.launch_checks;
    state.last_check = now().wall;
    state.agent.on_launch(job, now());
    const Verdict verdict = state.agent.may_launch(now());
    if (!verdict.ready && state.observes())
      log("observe: would hold job {}: {}", job, verdict.why_not);
    state.held_jobs.erase(job);
    if (!verdict.ready && !state.observes()) state.held_jobs.insert(job);
    Json reply = verdict_json(state, verdict);
    reply["wait"] = wait_limit(verdict, state.config.settings, state.resume_timeout());
    return reply;
  });
}

Json refuse(SharedState& shared, const Json& request) {
  shared.change([job = job_in(request)](State& state) {
    state.held_jobs.erase(job);
    state.agent.on_refusal(job, now());
  });
  return Json::object();
}

Json end_job(SharedState& shared, const Json& request) {
  shared.change([job = job_in(request)](State& state) { state.end_job(job); });
  return Json::object();
}

Json note_slurmd(SharedState& shared, const Json&) {
  shared.change([](State& state) { state.agent.on_slurmd_start(now()); });
  return Json::object();
}

Json end_wait(SharedState& shared, const Json&) {
  shared.change([](State& state) { state.agent.on_boot_wait_over(now()); });
  return Json::object();
}

// The gate's call. Either we take the reboot, or the gate is to run the command itself.
Json reboot(SharedState& shared, const Json& request) {
  const auto called = request.value("called", Json()).get<std::optional<WallTime>>();
  return shared.change([&](State& state) -> Json {
    // The file may have been changed with no SIGHUP since.
    reload(state, std::string(state.config.node));
    if (state.may_be_host() && !state.observes()) throw std::runtime_error(unknown_name);
    const Names clients = state.agent.rules().dependants();
    if (!clients.empty() && state.observes()) {
      log("observe: would drain {} and wait for its jobs before this reboot",
          compress_hostlist(clients));
    }
    if (clients.empty() || state.observes()) return {{"run", state.config.settings.reboot_command}};
    state.agent.on_gate(now(), called);
    return {{"taken", true}};
  });
}

// Any call from a partner says how the partner is, and is answered in kind.
template <Call call>
Json meet(SharedState& shared, const Json& request) {
  const auto from = request.value("from", "");
  const auto peer = request.value("peer", Json()).get<std::optional<Peer>>();
  const auto claims = request.value("claims", Claims());
  return shared.change([&](State& state) -> Json {
    if (peer) state.agent.on_peer(from, *peer, now());
    if (call == Call::prepare && lower(from) != lower(state.agent.rules().tray.host)) {
      throw std::runtime_error(printable(from, 64) + " is not the host of " + state.config.node);
    }
    state.agent.on_claims(claims, now());
    if (call == Call::hint) state.agent.on_hint();
    if (call == Call::prepare) state.agent.on_prepare(peer ? peer->boot : "", claims, now());
    return {{"peer", state.agent.describe(now())}};
  });
}

struct Operation {
  std::string_view name;
  Json (*run)(SharedState&, const Json&);
  bool privileged;
  bool local;
  bool remote;
};

// No remote operation orders a drain, a reboot or a command.
constexpr Operation operations[] = {
    {"status", tell_status, false, true, true},
    {"health", tell_health, false, true, true},
    {"brief", tell_brief, true, false, true},
    {"system", tell_system, true, false, true},
    {"clear", clear, true, false, true},
    {"task", follow_task, true, false, true},
    {"tasks", list_tasks, true, false, true},
    {"ready", tell_ready, false, true, false},
    {"launch", launch, true, true, false},
    {"refuse", refuse, true, true, false},
    {"job_end", end_job, true, true, false},
    {"wait_over", end_wait, true, true, false},
    {"slurmd", note_slurmd, true, true, false},
    {"reboot", reboot, true, true, false},
    {"hint", meet<Call::hint>, true, true, true},
    {"peer", meet<Call::status>, true, false, true},
    {"prepare", meet<Call::prepare>, true, false, true},
};

// The controller's programs run as SlurmUser, who can reboot any node anyway.
bool is_privileged(const SharedState& shared, Asker asker) {
  return asker.uid == 0 || (asker.remote && shared.read([&](const State& state) {
           const auto& settings = state.agent.settings();
           return settings && settings->slurm_user == asker.uid;
         }));
}

Json run_operation(SharedState& shared, const Json& request, Asker asker) {
  if (request.value("version", Json(message_version)) != message_version) {
    throw std::runtime_error(fmt::format("this daemon speaks version {}", message_version));
  }
  const Json op = request.value("op", Json());
  if (!op.is_string()) throw std::runtime_error("a request needs an \"op\"");
  const auto name = op.get<std::string>();
  const auto* operation = std::ranges::find(operations, name, &Operation::name);
  if (operation == std::end(operations) || !(asker.remote ? operation->remote : operation->local)) {
    throw std::runtime_error(fmt::format("unknown op '{}'", printable(name, 40)));
  }
  if (operation->privileged && !is_privileged(shared, asker)) {
    throw std::runtime_error(fmt::format("only root may ask for '{}'", name));
  }
  if (may_block(request) && asker.uid != 0)
    throw std::runtime_error(fmt::format("only root may ask for '{}'", name));
  return operation->run(shared, request);
}

template <typename Action>
Json reply_from(const Action& action) {
  Json reply;
  try {
    reply = action();
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}};
  }
  reply["version"] = message_version;
  return reply;
}

}  // namespace

bool may_block(const Json& request) {
  const Json op = request.is_object() ? request.value("op", Json()) : Json();
  return op == "system" || op == "clear" || op == "task" || op == "tasks";
}

Json answer(SharedState& shared, const Json& request, Asker asker) {
  return reply_from([&] { return run_operation(shared, request, asker); });
}

std::string answer_line(SharedState& shared, std::string_view line, Asker asker) {
  return json_text(
      reply_from([&] { return run_operation(shared, parse_json_object(line), asker); }));
}

}  // namespace sharedio
