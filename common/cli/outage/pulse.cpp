#include "common/cli/outage/pulse.h"

#include "common/cli/changing.h"
#include "common/cli/registry.h"
#include "common/core/hostlist.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/offspring.h"
#include "common/partner/call.h"
#include "common/roll/roll.h"
#include "common/runner/background.h"
#include "common/runner/tray_claims.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// When the next one is due.
Uptime beat(ClaimRunner& runner) {
  if (runner.renew()) return now().uptime + pulse_interval;
  log("someone has ended the seal: jobs may start on the tray");
  return never;
}

std::vector<Tray> claimed_trays(const SlurmView& view) {
  Names claimed;
  for (const auto& node : view.nodes) {
    if (!node.claims.empty() || !node.hold.empty()) claimed.push_back(node.name);
  }
  return adapter_groups(config().trays_of(claimed), claimed);
}

// A task runs on when its roll has gone, and its node knows that.
Names nodes_with_a_task(const SlurmView& view) {
  Names nodes;
  for (const auto& node : view.nodes) {
    for (const auto& claim : node.claims) {
      if (claim.is_cut_off()) std::ranges::copy(claim.nodes, std::back_inserter(nodes));
    }
  }
  Names busy;
  for (const auto& [name, answer] :
       ask_daemons(config().settings, nodes, view, {{"op", "tasks"}}, 3s)) {
    if (answer.error.empty() && answer.reply.value("running", false)) busy.push_back(name);
  }
  return busy;
}

}  // namespace

std::string Pulses::where() const {
  return compress_hostlist(live) +
         (orphan ? fmt::format(", as process {} of this machine", *orphan) : "");
}

void with_pulse(ClaimRunner& runner, Action action) {
  mark_offspring(runner.claim().id);
  auto running = in_background(std::move(action));
  for (Uptime due = now().uptime + pulse_interval; !has_ended(running);
       sleep_for(Background::poll_interval)) {
    if (now().uptime >= due) due = beat(runner);
  }
  running.get();
}

Pulses take_pulses(const Names& nodes, const std::set<ClaimKind>& kinds) {
  struct Sighting {
    std::uint32_t n = 0;
    WallTime time{};
  };
  std::map<std::string, Sighting> first_seen;  // By id.
  std::optional<TrayClaims> stored;            // A daemon may have a seal that Slurm has lost.
  for (Pulses pulses;; pause_for(pulse_interval / 3)) {
    const SlurmView view = read_slurm({.nodes = nodes, .settings = true});
    if (!stored) stored = gather_claims(config().settings, claimed_trays(view), view);
    const WallTime time = now().wall;
    bool is_sure = true;
    for (const auto& node : view.nodes) {
      for (const auto& claim : merged(node.claims, (*stored)[node.name])) {
        if (claim.left || claim.stage == ClaimStage::failed) pulses.dead[claim.id] = claim.n;
        if (!kinds.contains(claim.kind)) continue;
        if (const auto orphan =
                claim.is_cut_off() ? find_offspring(step_mark(claim, node.name)) : std::nullopt) {
          pulses.live.push_back(node.name);
          pulses.orphan = orphan;
        }
        if (!claim.has_pulse()) continue;
        const auto first = first_seen.try_emplace(claim.id, Sighting{claim.n, time}).first->second;
        const WallTime since = std::max(first.time, view.settings.value().controller_started);
        if (pulses.is_idle(claim)) continue;
        if (claim.n != first.n || interrupted()) {
          pulses.live.push_back(node.name);
        } else if (time < since + pulse_patience) {
          is_sure = false;
        } else if (const auto orphan = find_offspring(claim.id)) {
          pulses.live.push_back(node.name);
          pulses.orphan = orphan;
        } else {
          pulses.dead[claim.id] = claim.n;
        }
      }
    }
    if (is_sure && pulses.live.empty() && kinds.contains(ClaimKind::roll))
      pulses.live = nodes_with_a_task(view);
    if (is_sure || !pulses.live.empty()) return pulses;
  }
}

}  // namespace sharedio
