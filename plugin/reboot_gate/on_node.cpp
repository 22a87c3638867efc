#include "plugin/reboot_gate/on_node.h"

#include <cstdlib>
#include <thread>

#include "common/arguments/command.h"
#include "common/config/config.h"
#include "common/config/own_name.h"
#include "common/core/hostlist.h"
#include "common/core/occupancy.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/protocol/seal.h"
#include "common/runner/cache.h"
#include "common/runner/controller_gate.h"
#include "common/runner/patience.h"
#include "common/runner/port_notes.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr Duration daemon_deadline = 3s;
constexpr Duration quick_deadline = 700ms;
constexpr Duration watch_interval = 200ms;
constexpr int watch_rounds = 150;

template <typename Action>
auto try_to(const Action& action, std::string& error) -> std::optional<decltype(action())> {
  try {
    return action();
  } catch (const std::exception& failure) {
    error = failure.what();
    return std::nullopt;
  }
}

// A host must not pass for unpaired because its name in Slurm is not its host name. Throws if it
// may.
std::string node_name(const Config* config) {
  if (const char* name = std::getenv("SLURM_NODE_NAME")) return name;
  std::string ignored;
  const auto status = try_to(
      [] {
        return ask_daemon({{"op", "status"}}, quick_deadline);
      },
      ignored);
  const bool is_given = config != nullptr && !config->settings.node_name.empty();
  if (status && status->value("node_confirmed", false) && !is_given) return status->at("node");
  std::string guess = config != nullptr ? own_name(*config) : short_hostname();
  if (config == nullptr || config->trays.empty() || config->settings.mode == Mode::observe) {
    const auto found = [&] { return slurm_node_name(host_names(), nullptr, quick_deadline); };
    const std::string name = is_given ? "" : try_to(found, ignored).value_or("");
    return name.empty() ? guess : name;
  }
  if (config->tray_of(guess).lends_adapter(guess)) return guess;
  std::string name = with_patience([&] {
    if (!is_given) return slurm_node_name(host_names());
    return read_slurm({.nodes = {guess}}).find(guess) != nullptr ? guess : "";
  });
  if (name.empty()) throw std::runtime_error(fmt::format("not rebooting: {}", unknown_name));
  return name;
}

int refuse(const std::string& node, const std::string& cause, Stage stage) {
  std::string ignored;
  const auto pass_on = [&](WallTime called) {
    const auto reply = try_to(
        [&] {
          return ask_daemon({{"op", "reboot"}, {"called", called}}, quick_deadline);
        },
        ignored);
    return reply && !reply->contains("run");
  };
  refuse_reboots(
      {node}, cause, stage, now().wall,
      LocalGate{boot_tag(boot_id()),
                [](const Record& request) { journal_request(journal_path, request); }, pass_on});
  try_to([] { return ask_daemon({{"op", "hint"}}, quick_deadline); }, ignored);
  return exit_fault;
}

int run_reboot_command(const std::string& node, const Names& command) {
  std::string error;
  const auto outcome = try_to([&] { return Child(command).wait(); }, error);
  // The shutdown itself ends it with a signal.
  if (outcome && (outcome->ok() || outcome->signalled)) return exit_ok;
  return refuse(node, "RebootCommand " + (outcome ? outcome->describe() : "failed: " + error),
                Stage::failed);
}

// A daemon that dies before it has stopped the ResumeTimeout clock must not leave it running.
int see_request_through(const std::string& node) {
  for (int round = 0; round < watch_rounds; ++round) {
    std::string error;
    const auto status = try_to(
        [] {
          return ask_daemon({{"op", "status"}}, daemon_deadline);
        },
        error);
    // The reset may have begun. If it has not, the next daemon begins it.
    if (!status && load_memory(cache_path, boot_tag(boot_id())).request.phase == Phase::resetting)
      break;
    if (!status) return refuse(node, error, Stage::waiting);
    const Json& request = status->at("request");
    if (request.is_null() || request.at("phase") != "looking") break;
    std::this_thread::sleep_for(round == 0 ? watch_interval / 4 : watch_interval);
  }
  return exit_ok;
}

void log_observation(const Tray& tray) {
  std::string error;
  const auto view = try_to(
      [&] { return read_slurm({.nodes = tray.nodes(), .jobs = true}, quick_deadline); }, error);
  const Occupancy found = occupancy(tray, view.value_or(SlurmView{}));
  log("observe: would drain {} and {}", compress_hostlist(tray.clients),
      found.empty ? "reboot" : "wait: " + (view ? found.obstacle : error));
}

}  // namespace

int gate_this_node(const std::string& config_path, bool dry_run) {
  std::string config_error;
  const auto config = try_to([&] { return load_config(config_path); }, config_error);
  const std::string node = node_name(config ? &*config : nullptr);
  // A client's file may know better than ours.
  const Memory memory = load_memory(cache_path, boot_tag(boot_id()));
  const Tray tray =
      config ? careful_tray(config->tray_of(node), node, memory.disputed_trays) : Tray{};
  const bool is_host = tray.lends_adapter(node);
  const bool observes = config && config->settings.mode == Mode::observe;
  const bool runs_itself = config && (!is_host || observes);
  if (dry_run) {
    fmt::print("Would {}.\n", runs_itself ? "run " + join(config->settings.reboot_command, " ")
                                          : "pass the reboot of " + node + " to sharediod");
    return exit_ok;
  }
  // Its daemon asks Slurm again once the tray is free.
  const std::string obstacle = obstacle_to_reboot(memory.claims, tray.adapter_host(node));
  if (runs_itself && !observes && !obstacle.empty()) return refuse(node, obstacle, Stage::waiting);
  if (runs_itself && !observes) note_ports(node, memory.link.used);
  if (runs_itself) {
    if (is_host) {
      std::string ignored;
      try_to([] { return ask_daemon({{"op", "reboot"}}, quick_deadline); }, ignored);
      log_observation(tray);
    }
    return run_reboot_command(node, config->settings.reboot_command);
  }

  if (!config) log("{}; going by the daemon's configuration", config_error);
  std::string daemon_error;
  const auto reply = try_to(
      [] {
        return ask_daemon({{"op", "reboot"}}, daemon_deadline);
      },
      daemon_error);
  if (!reply) return refuse(node, config ? daemon_error : config_error, Stage::waiting);
  if (!reply->contains("run")) return see_request_through(node);
  if (is_host) {
    return refuse(node, "sharediod does not take it for a host, but " + config_path + " does",
                  Stage::failed);
  }
  return run_reboot_command(node, reply->at("run").get<Names>());
}

}  // namespace sharedio
