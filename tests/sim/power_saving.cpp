// Slurm's power saving, as _do_power_work has it, with the shipped programs.
#include "common/core/hostlist.h"
#include "plugin/power_saving/program.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

// In the end there is work for every node, and an admin wakes one that is out for a command or a
// fault. Any other drain of ours must end without that.
bool has_cause_to_wake(const World& world, int node) {
  const auto record = record_of(world.slurm.nodes[node]);
  if (!record) return true;
  if (record->cause == Cause::link)
    return world.machines[node].had_link_fault || record->earlier.drain || record->earlier.down;
  const Claim* claim = find_claim(world.slurm.nodes[host].claims, record->claim);
  return record->cause != Cause::request && claim != nullptr && claim->live();
}

}  // namespace

void World::run_power_program(const Names& nodes, bool wakes) {
  if (nodes.empty()) return;
  const PowerCall call{.hostlist = compress_hostlist(nodes)};
  tell_story("Slurm {} {}", wakes ? "wakes" : "suspends", call.hostlist);
  start_program({wakes ? "sharedio-resume" : "sharedio-suspend"}, on_controller,
                [=] { return wakes ? resume(call) : suspend(call); });
}

void World::save_power() {
  Names waking;
  Names sleeping;
  for (int node = 0; node < size(); ++node) {
    NodeRecord& record = slurm.nodes[node];
    const Node before = record;
    if (slurm.wake(record, !suspends && has_cause_to_wake(*this, node))) {
      waking.push_back(record.name);
    } else if (suspends && slurm.suspend(record)) {
      sleeping.push_back(record.name);
      if (slurm.idle_on_node_suspend && (before.down || before.drained()))
        referee.on_command(node, before, {.kind = Change::Kind::resume});
    } else if (!slurm.give_up_waking(record)) {
      continue;
    }
    referee.on_slurms_move(node, before);
    after_change(Actor::slurm);
  }
  run_power_program(sleeping, false);
  run_power_program(waking, true);
}

}  // namespace sharedio::sim
