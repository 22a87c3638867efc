// sharedio guard NODE -- COMMAND...
#include <fmt/core.h>

#include <algorithm>

#include "common/cli/changing.h"
#include "common/cli/outage/outage.h"
#include "common/cli/outage/pulse.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/hostlist.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/partner/call.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// A guard that is killed while it waits leaves a drain for no longer than this.
constexpr std::chrono::seconds lease = 60s;
constexpr int exit_not_runnable = 127;

struct GuardOptions : OutageOptions {
  std::string node;
  Names command;
  std::optional<double> command_timeout;
  bool keep_on_failure = false;
};

// A BMC call returns before the reset comes. Releasing at once would let a job start just in time
// to die.
void await_reset(const Names& nodes) {
  const Settings& settings = config().settings;
  const SlurmView view = read_slurm({.nodes = nodes});
  const Uptime give_up = now().uptime + settings.reset_wait_time;
  while (now().uptime < give_up) {
    const auto answers = ask_daemons(settings, nodes, view, {{"op", "status"}});
    const bool dropped = std::ranges::any_of(answers, [](const auto& entry) {
      return entry.second.error.empty() && entry.second.reply.at("link").at("up") == false;
    });
    if (dropped) return;
    sleep_for(200ms);
  }
}

Outcome run_guarded(const GuardOptions& options) {
  Child child(options.command, Child::Streams::inherited);
  if (!options.command_timeout) return child.wait();
  return child.finish(Duration(static_cast<long>(*options.command_timeout * 1000)));
}

int guard(const GuardOptions& options) {
  options.check();
  const Names nodes = whole_trays(select_nodes({options.node}));
  const std::string list = compress_hostlist(nodes);
  Outage outage(
      nodes, Cause::guard,
      fmt::format("is guarded for {} (process {} on {}) {}", printable(options.command.front(), 60),
                  process_id(), short_hostname(), by_whom(options.reason)));
  const RecordFilter ours = [&](const auto& node, const auto& record) {
    return outage.owns(node, record);
  };

  catch_interrupts();
  Outcome outcome;
  bool started = false;
  const auto release = [&](bool untouched, Duration limit) {
    despite_crashes([&] {
      outage.unseal();
      const Names given = give_back(nodes, ours, untouched, false);
      const Names unsealed = started ? nodes : Names();
      release_sleepers(nodes, false);
      return await_return(given, unsealed, limit);
    });
  };
  const auto abandon = [&] { release(true, 5s); };
  try {
    outage.set_lease(lease);
    const bool empty = outage.take_out(options);
    if (options.dry_run) return say("Would run " + join(options.command, " ")), exit_ok;
    // From here on, time alone must release nothing.
    outage.set_lease(std::nullopt);
    if (empty && outage.take_out(options)) {
      started = true;
      with_pulse(outage, [&] { outcome = run_guarded(options); });
    }
  } catch (const std::exception& error) {
    if (!options.dry_run) abandon();
    if (!started) throw;
    log_line(error.what());
    return exit_not_runnable;
  }
  if (!started) {
    abandon();
    log("{} was not run", options.command.front());
    return exit_fault;
  }

  if (!outcome.ok()) log("{} {}", options.command.front(), outcome.describe());
  if (outcome.timed_out || outcome.signalled || (!outcome.ok() && options.keep_on_failure)) {
    log("{0} stays drained until: sharedio service end {0}", list);
    return outcome.timed_out ? exit_fault : outcome.exit_code;
  }
  with_pulse(outage, [&] { await_reset(nodes); });
  release(false, config().settings.host_boot_time);
  return outcome.exit_code;
}

const Registration guard_command(
    "guard", "Run a command that resets a node's adapter, once that is safe", [](Command command) {
      auto& options = command.options<GuardOptions>();
      command.add("node", options.node, "The node whose adapter it resets",
                  Command::Need::required);
      command.add("command", options.command, "The command, after --", Command::Need::required);
      options.add_to(command);
      command.add("--command-timeout", options.command_timeout,
                  "Seconds after which the command is killed, and the tray left drained");
      command.add("--keep-on-failure", options.keep_on_failure,
                  "Leave the tray drained if it fails");
      command.action([&options] { return guard(options); });
    });

}  // namespace
}  // namespace sharedio
