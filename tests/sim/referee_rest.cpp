// What must hold once the faults have stopped.
#include <algorithm>

#include "tests/sim/world.h"

namespace sharedio::sim {

std::string Referee::unrest() const {
  const Controller& slurm = world_.slurm;
  const auto say = [&](int guarantee, int node, const char* what) {
    return fmt::format("guarantee {}: {} ({})", guarantee, what, world_.name(node));
  };
  for (const auto& program : world_.programs) {
    if (!program.status) return fmt::format("guarantee 4: {} never ends", program.name());
  }
  if (!slurm.reservations.empty()) return "guarantee 4: a reservation stays";
  for (int node = 0; node < world_.size(); ++node) {
    const Node& now = slurm.nodes[node];
    const Machine& machine = world_.machines[node];
    const Account& account = accounts_[node];
    if (!machine.slurmd || machine.stopping || !machine.agent || machine.must_register ||
        now.not_responding || now.boot_awaited() || now.reboot_requested || now.powered_down) {
      return say(4, node, "a reboot never ends");
    }
    // `cancel` has said that this one stays.
    const bool is_given_up = now.reason.starts_with("sharedio: host lost");
    if (contains(now.reason, "sharedio:") && !is_given_up &&
        (now.drained() || (now.down && !account.reboot_missed))) {
      return say(4, node, "our drain stays");
    }
    if (!machine.asleep || machine.agent->describe(world_.now_on(node)).phase != Phase::none) {
      return say(4, node, "the daemon never rests");
    }
    if (!machine.agent->may_launch(world_.now_on(node)).ready) {
      return say(4, node, "launches stay refused");
    }
    if (!now.claims.empty() || !now.hold.empty() || !now.ports.empty())
      return say(3, node, "a claim stays in the Comment");
    if (account.reboot_owed) return say(2, node, "a request is lost");
    if (now.drained() && !account.may_stay_drained) {
      return say(4, node, "a drain that no admin set stays");
    }
    if (now.down && !account.may_stay_down) return say(4, node, "the node stays DOWN");
    const auto shows = [&](const Wish& wish) {
      const bool state =
          wish.drain ? now.drain : now.down == wish.down && !(now.drain && !wish.down);
      return state && contains(now.reason, wish.reason);
    };
    if (account.standing && !shows(*account.standing)) {
      return say(3, node,
                 account.reason_erased ? "Slurm erases an admin's reason, and we do not put it back"
                                       : "an admin's drain or DOWN is lost");
    }
    if (account.outcome && !shows(*account.outcome)) {
      return say(2, node, "the outcome is not that of Slurm alone");
    }
  }
  for (const auto& [id, job] : slurm.jobs) {
    const auto is_out = [&](const std::string& name) {
      const Node& node = slurm.nodes[world_.index_of(name)];
      return node.down || node.drained();
    };
    if (job.wants_reboot && std::ranges::none_of(job.nodes, is_out)) {
      return say(4, world_.index_of(job.nodes.front()), "a job that wants a reboot never runs");
    }
  }
  return {};
}

}  // namespace sharedio::sim
