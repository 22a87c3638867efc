// The site's commands, which sharedio.conf names: its BMC calls, its check, and a firmware flash.
#include "common/core/hostlist.h"
#include "common/protocol/task.h"
#include "tests/sim/world.h"

namespace sharedio::sim {

int World::start_site_command(const Names& words) {
  site_commands.emplace_back();
  clock.start(run_site_command(words, site_commands.back()));
  return static_cast<int>(site_commands.size()) - 1;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it outlives its caller.
Task World::run_site_command(Names words, std::optional<int>& status) {
  bool ok = true;
  const std::string command = words.front();
  if (command == "flash") {
    co_await flash();
  } else if (command == "/flash") {
    referee.on_step(on_controller, command);
    co_await flash();
    referee.on_step_end();
  } else if (command == "/update") {
    co_await run_task(index_of(words.at(1)), ok);
  } else if (command == "/reseat") {
    referee.on_step(on_controller, command);
    tell_story("the tray is reseated");
    for (int node = 0; node < size(); ++node) power_off(node, true);
    co_await clock.sleep(dice.between(100ms, 3s));
    referee.on_step_end();
  } else if (command == "/check") {
    co_await clock.sleep(dice.between(100ms, 3s));
    ok = !check_fails;
    tell_story("the site's check {}", ok ? "passes" : "fails");
    referee.on_check(ok);
  } else {
    for (const auto& node : expand_hostlist(words.at(1))) {
      co_await call_bmc(command, index_of(node), ok);
    }
  }
  status = ok ? 0 : 1;
}

Task World::flash(bool on_host) {
  tell_story("the flash begins");
  referee.on_flash_start();
  const int boot = machines[host].boots;
  const auto is_cut = [&] {
    return on_host && (!machines[host].powered || machines[host].boots != boot);
  };
  const Duration end = clock.now() + (dice.one_in(6) ? 40s : dice.between(1s, 15s));
  while (clock.now() < end && !is_cut())
    co_await clock.sleep(on_host ? std::min<Duration>(end - clock.now(), 1s) : end - clock.now());
  tell_story("the flash ends, and resets the adapter");
  referee.on_flash_end();
  for (int node = 0; node < size(); ++node) {
    set_link(node, false);
    clock.start(train_link(node));
  }
}

// On the host it flashes the adapter.
Task World::run_task(int node, bool& ok) {
  Machine& machine = machines[node];
  const int boot = machine.boots;
  referee.on_step(node, "/update");
  tell_story("{}: the task begins", name(node));
  if (node == host) co_await flash(true);
  if (node != host) co_await clock.sleep(dice.between(1s, 10s));
  referee.on_step_end(node);
  ok = !check_fails || dice.one_in(2);
  if (machine.boots != boot || !machine.powered) co_return;
  tell_story("{}: the task {}", name(node), ok ? "ends" : "fails");
  if (task_reboots && slurm.up) ask_reboot(node, false, NextState::resume, "");
}

Task World::follow_task(int node, const std::string& claim, std::uint32_t step,
                        TaskStanding& standing) {
  Machine& machine = machines[node];
  const std::string key = fmt::format("{}-{}", claim, step);
  const std::string boot = machine.cache.boot;
  if (!machine.tasks.contains(key)) {
    const SlurmQuery query{.nodes = {name(host)}};
    Result result;
    Versions seen{};
    co_await read(query, result, seen);
    const Claim* shown =
        result.view ? find_claim(result.view->nodes.front().claims, claim) : nullptr;
    const Permit permit = task_permit(shown, step, name(node), boot);
    if (!machine.agent || machine.cache.boot != boot || permit == Permit::none) {
      standing.error = "Slurm shows no such task for this node";
      co_return;
    }
    if (permit == Permit::lapsed) {
      standing.end = "was cut off: the node has rebooted";
      co_return;
    }
    if (!machine.tasks.contains(key))
      machine.tasks[key] = start_site_command({"/update", name(node)});
  }
  if (const auto& status = site_commands.at(machine.tasks.at(key)))
    standing.end = *status == 0 ? "" : "exited with 1";
}

Task World::call_bmc(const std::string& command, int node, bool& ok) {
  Machine& machine = machines[node];
  co_await clock.sleep(dice.between(10ms, 500ms));
  if (machine.bmc_fault || is_pulled) {
    ok = false;
  } else if (command == "/bmc/off") {
    switch_off(node);
  } else if (machine.stays_off && !machine.powered) {
    if (command != "/bmc/reboot") switch_on(node);
  } else if (command != "/bmc/on") {
    // Like most, this site's ResumeCommand reboots a node that runs.
    shut_down(node, true);
  }
}

}  // namespace sharedio::sim
