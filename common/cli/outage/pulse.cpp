#include "common/cli/outage/pulse.h"

#include "common/cli/changing.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/runner/background.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr Duration pulse_interval = 3s;
// Longer than a guard waits between sealing and running its command, too.
constexpr std::chrono::seconds pulse_patience = 15s;

// When the next one is due.
Uptime beat(Outage& outage) {
  try {
    if (!outage.renew_seal()) {
      log("someone has ended the seal: jobs may start on the tray");
      return never;
    }
  } catch (const std::exception&) {
    // Nobody can end the seal either while Slurm is away.
  }
  return now().uptime + pulse_interval;
}

}  // namespace

void with_pulse(Outage& outage, Action action) {
  auto running = in_background(std::move(action));
  for (Uptime due = now().uptime + pulse_interval; !has_ended(running);
       sleep_for(Background::poll_interval)) {
    if (now().uptime >= due) due = beat(outage);
  }
  running.get();
}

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
