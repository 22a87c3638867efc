#include "common/cli/outage/pulse.h"

#include <condition_variable>
#include <mutex>

#include "common/cli/changing.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr Duration pulse_interval = 3s;
// Longer than a guard waits between sealing and running its command, too.
constexpr std::chrono::seconds pulse_patience = 15s;

void beat(const std::stop_token& stop, Outage& outage) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  while (!sleeper.wait_for(lock, stop, pulse_interval, [&] { return stop.stop_requested(); })) {
    try {
      if (!outage.renew_seal())
        return log("someone has ended the seal: jobs may start on the tray");
    } catch (const std::exception&) {
      continue;  // Nobody can end the seal either while Slurm is away.
    }
  }
}

}  // namespace

Pulse::Pulse(Outage& outage) : thread_(beat, std::ref(outage)) {}

Names hosts_with_live_guard(const Names& nodes) {
  std::map<std::string, std::uint32_t> first_seen;  // Each claim's `n`.
  const WallTime began = now().wall;
  for (;; pause_for(pulse_interval / 3)) {
    const SlurmView view = read_slurm({.nodes = nodes, .settings = true});
    Names live;
    Names unproven;
    for (const auto& node : view.nodes) {
      for (const auto& claim : node.claims) {
        if (claim.kind != ClaimKind::guard || !claim.sealed()) continue;
        const auto first = first_seen.try_emplace(claim.id, claim.n).first->second;
        (claim.n != first ? live : unproven).push_back(node.name);
      }
    }
    if (!live.empty() || unproven.empty()) return live;
    if (interrupted()) return unproven;
    const WallTime since = std::max(began, view.settings.value().controller_started);
    if (now().wall >= since + pulse_patience) return {};
  }
}

}  // namespace sharedio
