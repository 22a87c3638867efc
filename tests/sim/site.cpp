// The site's commands, which sharedio.conf names: its BMC calls, its check, and a firmware flash.
#include "common/core/hostlist.h"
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

Task World::flash() {
  tell_story("the flash begins");
  referee.on_flash_start();
  co_await clock.sleep(dice.one_in(6) ? 40s : dice.between(1s, 15s));
  tell_story("the flash ends, and resets the adapter");
  referee.on_flash_end();
  for (int node = 0; node < size(); ++node) {
    set_link(node, false);
    clock.start(train_link(node));
  }
}

Task World::call_bmc(const std::string& command, int node, bool& ok) {
  Machine& machine = machines[node];
  co_await clock.sleep(dice.between(10ms, 500ms));
  if (machine.bmc_fault) {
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
