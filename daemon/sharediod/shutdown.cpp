#include "daemon/sharediod/shutdown.h"

#include <unistd.h>

#include "common/core/hostlist.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"

namespace sharedio {
namespace {

constexpr Duration systemctl_deadline = 3s;
constexpr Duration warning_deadline = 15s;

Names busy_clients(const State& state) {
  Names busy;
  // Our own reboot comes only when Slurm says that the clients are empty.
  const Phase phase = state.agent.memory().request.phase;
  if (state.observes() || is_committed(phase)) return busy;
  for (const auto& name : state.agent.rules().dependants()) {
    const auto partner = state.agent.partners().find(name);
    if (partner == state.agent.partners().end()) continue;
    if (const auto& peer = partner->second.peer; peer && peer->busy) busy.push_back(name);
  }
  return busy;
}

}  // namespace

void inhibit_while_clients_work(SharedState& shared) {
  for (;;) {
    Names busy;
    shared.await([&](const State& state) { return !(busy = busy_clients(state)).empty(); });
    std::optional<Child> inhibitor;
    try {
      // The lock lasts as long as its command, which ends with this daemon, however that ends.
      inhibitor.emplace(
          Names{"systemd-inhibit", "--what=shutdown", "--mode=block", "--who=sharediod",
                "--why=" + compress_hostlist(busy) + " runs jobs on this node's adapter", "tail",
                "-f", "/dev/null", "--pid=" + std::to_string(::getpid())});
    } catch (const std::exception& error) {
      log("cannot hold off a shutdown: {}", error.what());
    }
    shared.await([&](const State& state) { return busy_clients(state) != busy; });
    if (!inhibitor) continue;
    if (const Outcome outcome = inhibitor->finish({}); !outcome.timed_out) {
      log("could not hold off a shutdown: systemd-inhibit {}", outcome.describe());
    }
  }
}

void warn_clients_of_shutdown(SharedState& shared) {
  const bool matters = shared.read([](const State& state) {
    return !state.observes() && !state.agent.rules().dependants().empty() &&
           state.agent.memory().request.phase != Phase::resetting;
  });
  if (!matters) return;
  if (trim(run({"systemctl", "is-system-running"}, systemctl_deadline).output) != "stopping")
    return;
  log("this node shuts down without a request: warning its clients");
  shared.change([](State& state) { state.agent.on_shutdown(now()); });
  if (!shared.await_for(warning_deadline, [](const State& state) { return state.asleep; }))
    log("the clients may not have been warned");
}

}  // namespace sharedio
