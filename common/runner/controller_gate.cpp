#include "common/runner/controller_gate.h"

#include <atomic>
#include <thread>

#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/protocol/agent.h"
#include "common/protocol/request.h"
#include "common/runner/perform.h"
#include "common/runner/site_command.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// Long enough for a restart of the controller.
constexpr Duration slurm_patience = 10min;
constexpr Duration slurm_retry = 2s;

using Rebooter = std::function<void(const Names&)>;

bool clock_runs(const Memory& memory) {
  const Phase phase = memory.request.phase;
  return memory.gate_called || phase == Phase::looking || phase == Phase::committing ||
         phase == Phase::handing_back;
}

Result reset_host(const Rebooter& reboot, const std::string& host) {
  try {
    reboot({host});
    return {};
  } catch (const std::exception& error) {
    return {.error = error.what()};
  }
}

// The same agent that the host's daemon runs, for as long as the ResumeTimeout clock runs.
bool act_for_host(const NodeConfig& config, const Rebooter& reboot) {
  Rules rules = rules_for(config);
  rules.on_controller = true;
  rules.backfill = false;
  rules.gate_id = new_claim_id();
  Agent agent(rules, {});
  agent.on_gate(now());
  Caller caller{.node = config.node, .settings = config.settings};
  for (Uptime last_success = now().uptime; now().uptime - last_success < slurm_patience;) {
    const Step step = agent.next(now());
    caller.addresses = agent.view();
    if (const auto* sleep = std::get_if<Sleep>(&step)) {
      const Node* host = agent.view().find(config.node);
      const Claim* shown =
          host != nullptr ? find_claim(host->claims, agent.memory().own_claim) : nullptr;
      if (!clock_runs(agent.memory()) && !(shown != nullptr && shown->sealed())) break;
      std::this_thread::sleep_for(std::min(sleep->until - now().uptime, slurm_retry));
      continue;
    }
    Result result;
    if (const auto* look = std::get_if<Look>(&step)) result = perform(*look, caller);
    if (const auto* write = std::get_if<Write>(&step)) result = perform(*write);
    if (const auto* power = std::get_if<Power>(&step)) result = perform(*power, config.settings);
    if (std::holds_alternative<Reset>(step)) result = reset_host(reboot, config.node);
    if (result.error.empty()) last_success = now().uptime;
    if (!result.error.empty()) log("{}: {}", config.node, result.error);
    agent.done(std::move(result), now());
    if (agent.memory().request.started) return true;
  }
  hint(config.settings, config.tray.nodes(), agent.view());
  return agent.memory().request.phase != Phase::failed && !clock_runs(agent.memory());
}

// Returns once the node's record holds the request.
void refuse_reboot(const std::string& name, const std::string& cause, Stage stage,
                   const std::string& boot) {
  const WallTime called = now().wall;
  const Uptime give_up = now().uptime + slurm_patience;
  // Kept across attempts: after its RESUME, a node no longer shows what it was asked for.
  std::optional<Record> request;
  for (;;) {
    try {
      const SlurmView view = read_slurm({.nodes = {name}, .settings = true});
      const Node* node = view.find(name);
      if (node == nullptr) return;
      request = request_to_hand_back(*node, view.settings.value(), called, now().wall, request);
      if (!request) return;
      request->stage = stage;
      request->boot = boot;
      request->text = cannot_reboot(name, cause);
      return change_slurm(hand_back(*node, *request, view.settings.value()));
    } catch (const std::exception&) {
      if (now().uptime > give_up) throw;
      std::this_thread::sleep_for(slurm_retry);
    }
  }
}

}  // namespace

void refuse_reboots(const Names& nodes, const std::string& cause, Stage stage,
                    const std::string& boot) {
  log("not rebooting {}: {}", compress_hostlist(nodes), cause);
  in_parallel(nodes.size(), [&](std::size_t i) { refuse_reboot(nodes[i], cause, stage, boot); });
}

bool gate_from_controller(const std::string& config_path, const Names& nodes, const Names& features,
                          RebootBy by) {
  Config config;
  try {
    config = load_config(config_path);
  } catch (const std::exception& error) {
    refuse_reboots(nodes, error.what(), Stage::failed, "");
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
  std::atomic<bool> ok = true;
  in_parallel(hosts.size() + 1, [&](std::size_t i) {
    if (i > 0) {
      if (!act_for_host(config.for_node(hosts[i - 1]), reboot)) ok = false;
      return;
    }
    try {
      reboot(others);
    } catch (const std::exception& error) {
      ok = false;
      refuse_reboots(others, error.what(), Stage::failed, "");
    }
  });
  return ok;
}

}  // namespace sharedio
