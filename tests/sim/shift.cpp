#include "tests/sim/shift.h"

#include <algorithm>

#include "common/arguments/command.h"
#include "common/core/drain.h"

namespace sharedio::sim {
namespace {

constexpr Duration admins_patience = 4min;
constexpr Duration time_to_settle = 20min;

}  // namespace

bool Shift::is_calm() const { return under_way_ == 0 && world_.referee.unrest().empty(); }

void Shift::settle() {
  Clock& clock = world_.clock;
  while (!is_calm()) {
    if (clock.now() > time_to_settle) throw Violation(world_.referee.unrest());
    mend_adapters();
    // A command may be waiting for the seal of one that has failed.
    const bool has_waited = clock.now() > last_remedy_ + admins_patience;
    if ((under_way_ == 0 || has_waited) && std::exchange(needs_remedy_, false)) {
      last_remedy_ = clock.now();
      start(follow_runbook(), 0s);
    }
    clock.run_until(clock.now() + 2s);
  }
}

// ClientPolicy=reboot leaves a client that is DOWN, or under an admin's drain, to the admin.
void Shift::mend_adapters() {
  for (int node = 1; node < world_.size(); ++node) {
    const Node& shown = world_.slurm.nodes[node];
    const bool is_admins = shown.down || (shown.drained() && !record_of(shown));
    if (is_admins && std::exchange(world_.machines[node].lacks_adapter, false))
      world_.set_cable(node, !world_.machines[node].cable_fault);
  }
}

void Shift::start(Task task, Duration delay) {
  ++under_way_;
  world_.clock.start(count_down(std::move(task)), delay);
}

Task Shift::count_down(Task task) {
  co_await task;
  --under_way_;
}

// A command that fails says what is left to do. One that succeeds must leave nothing.
// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine keeps it.
Task Shift::sharedio(std::string line) {
  const bool is_remedy = line.ends_with(" ALL");
  const Program& program = world_.sharedio(line);
  co_await world_.await_exit(program);
  const bool has_run_power =
      std::ranges::any_of(world_.programs, [](const Program& other) { return other.is("power"); });
  // `service end` also ends a power-off, and switches nothing on.
  if (program.status != exit_ok || (program.is("service", "end") && has_run_power && !is_remedy))
    needs_remedy_ = true;
}

bool Shift::shows_busy_step() const {
  return std::ranges::any_of(world_.slurm.nodes[host].claims,
                             [](const Claim& claim) { return claim.busy && claim.sealed(); });
}

// What the manual says to do after a command has failed, for whatever is still to be seen.
Task Shift::follow_runbook() {
  while (!std::ranges::all_of(world_.site_commands, &std::optional<int>::has_value))
    co_await world_.clock.sleep(1s);
  co_await world_.clock.sleep(20s);
  const auto shows = [&](const char* word) {
    return std::ranges::any_of(world_.slurm.nodes, [&](const Node& node) {
      return contains(node.reason, fmt::format("[sio1 {}", word)) ||
             contains(format_comment({.claims = node.claims}), fmt::format("{}:", word));
    });
  };
  const auto is_off = [&](const Node& node) {
    return world_.machines[world_.index_of(node.name)].stays_off && !node.powered_down;
  };
  if (shows("power") || std::ranges::any_of(world_.slurm.nodes, is_off))
    co_await sharedio("power on ALL");
  // One resume and one retry. Then the admin gives up on the roll.
  if (world_.files.contains("/var/lib/sharedio/rolls/fw/spec.json") &&
      (shows("roll") || !world_.slurm.reservations.empty())) {
    constexpr std::array remedies{"roll resume fw", "roll retry fw", "roll cancel fw"};
    if (shows("guard") || shows("service")) co_await sharedio("service end ALL");
    const std::size_t turn = std::min(roll_remedies_++, remedies.size() - 1);
    co_await sharedio(remedies.at(turn));
    const bool is_held = shows("roll") || !world_.slurm.reservations.empty();
    if (is_held && turn + 1 < remedies.size()) {
      needs_remedy_ = true;
      co_return;
    }
    if (std::ranges::any_of(world_.slurm.nodes, is_off)) co_await sharedio("power on ALL");
  }
  if (shows("guard") || shows("service") || shows_busy_step()) co_await sharedio("service end ALL");
  const bool has_failed = std::ranges::any_of(
      world_.slurm.nodes, [](const Node& node) { return contains(node.reason, "stage=failed"); });
  if (shows("roll") || has_failed || !world_.slurm.reservations.empty())
    co_await sharedio("cancel ALL");
}

void Shift::come_to_rest() {
  world_.message_odds = world_.job_odds = 0;
  world_.suspends = false;
  world_.note("no further faults or jobs");
  settle();
  // Nothing may stir afterwards, not even on a heartbeat.
  world_.clock.run_until(world_.clock.now() + 35s);
  settle();
}

Task Shift::kill_daemon(int node, Duration length) {
  world_.note("FAULT: the daemon of {} dies", world_.name(node));
  world_.is_troubled = true;
  world_.kill_daemon(node);
  co_await world_.clock.sleep(length);
  world_.start_daemon(node);
}

Task Shift::stop_controller(bool cleanly, Duration length) {
  world_.note("FAULT: slurmctld {}", cleanly ? "stops" : "crashes");
  world_.is_troubled = true;
  world_.stop_controller(cleanly);
  co_await world_.clock.sleep(length);
  world_.start_controller();
  // It may have forgotten that it has switched a node off.
  if (!cleanly && world_.slurm.settings.power_saving) call_for_remedy();
}

Task Shift::cut_off(int node, Duration length) {
  world_.note("FAULT: {} is cut off from its partners", world_.name(node));
  world_.is_troubled = world_.machines[node].cut_off = true;
  co_await world_.clock.sleep(length);
  world_.machines[node].cut_off = false;
}

}  // namespace sharedio::sim
