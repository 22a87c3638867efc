// sharedio guard NODE -- COMMAND...
#include <fmt/core.h>

#include <algorithm>

#include "common/cli/changing.h"
#include "common/cli/outage/give_back.h"
#include "common/cli/outage/outage.h"
#include "common/cli/outage/pulse.h"
#include "common/cli/outage/tray_check.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/hostlist.h"
#include "common/core/record.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/partner/call.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr int exit_not_runnable = 127;

struct GuardOptions : OutageOptions {
  std::string node;
  Names command;
  std::optional<double> command_timeout;
  bool keep_on_failure = false;
  bool checks = false;
};

// A BMC call returns before the reset comes. Releasing at once would let a job start just in time
// to die.
void await_reset(const Names& nodes) {
  const Settings& settings = config().settings;
  SlurmView view;
  despite_absence([&] { view = read_slurm({.nodes = nodes}); });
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

int guard_trays(const GuardOptions& options, const Names& nodes, Logbook& book) {
  const std::string list = compress_hostlist(nodes);
  const std::string program = printable(options.command.front(), 60);
  const std::string by = by_whom(options.reason);
  ClaimRunner runner(config(), nodes, ClaimKind::guard,
                     fmt::format("is guarded for {} (process {} on {}) {}", program, process_id(),
                                 short_hostname(), by),
                     options.force);
  const auto release = [&](bool untouched, Duration limit) {
    if (runner.claim().n == 0) return;
    runner.end();
    give_back({.nodes = nodes,
               .ends = [&](const Claim& claim) { return runner.owns(claim); },
               .ended = true,
               .untouched = untouched,
               .wait = limit});
  };
  const auto abandon = [&] { release(true, 5s); };

  catch_interrupts();
  Outcome outcome;
  Rates rates;
  bool started = false;
  try {
    started = take_out(runner, options, book) == Taken::out;
    if (options.dry_run) return say("Would run " + join(options.command, " ")), exit_ok;
    if (started) {
      with_pulse(runner, [&] {
        book.note("running " + program, false);
        book.send();
        if (options.checks) despite_absence([&] { rates = present_rates(nodes); });
        outcome = run_guarded(options);
      });
    }
  } catch (const std::exception& error) {
    if (!options.dry_run) abandon();
    if (!started) throw;
    log_line(error.what());
    book.note(fmt::format("failed: {}", error.what()), true);
    return exit_not_runnable;
  }
  if (!started) {
    abandon();
    log("{} was not run", options.command.front());
    book.note(
        fmt::format("{} before {} was run", interrupted() ? "cancelled" : "timed out", program),
        true);
    return exit_fault;
  }

  if (!outcome.ok()) log("{} {}", options.command.front(), outcome.describe());
  const auto leave_drained = [&](const std::string& cause) {
    book.note(fmt::format("failed, and left drained: {} {}", program, cause), true);
    log("{0} stays drained until: sharedio service end --keep-repair {0}", list);
    runner.keep_rates(rates);
    despite_absence([&] {
      runner.fail(fmt::format("was guarded for {}, which {}, {}", program,
                              without_slurms_marks(printable(cause, 200)), by));
    });
  };
  if (outcome.was_cut_short() || (!outcome.ok() && options.keep_on_failure)) {
    leave_drained(outcome.describe());
    return outcome.timed_out ? exit_fault : outcome.exit_code;
  }
  std::map<std::string, std::string> failures;
  with_pulse(runner, [&] {
    await_reset(nodes);
    if (options.checks)
      failures = check_whole_trays(nodes, rates, config().settings.host_boot_time);
  });
  if (!failures.empty()) {
    leave_drained("left its tray failing the check: " + failures.begin()->second);
    return outcome.ok() ? exit_fault : outcome.exit_code;
  }
  despite_absence([&] { release(false, config().settings.host_boot_time); });
  book.note(outcome.ok() ? "done: " + program
                         : fmt::format("failed, and released: {} {}", program, outcome.describe()),
            true);
  return outcome.exit_code;
}

int guard(const GuardOptions& options) {
  options.check();
  const Names nodes = whole_trays(select_nodes({options.node}));
  Logbook book(nodes, "guard", options.reason, options.dry_run);
  return book.during([&] { return guard_trays(options, nodes, book); });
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
      command.add("--check", options.checks,
                  "Leave it drained unless it then passes a roll's check");
      command.action([&options] { return guard(options); });
    });

}  // namespace
}  // namespace sharedio
