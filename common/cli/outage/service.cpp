// sharedio service start|end
#include "common/cli/changing.h"
#include "common/cli/outage/outage.h"
#include "common/cli/outage/pulse.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/drain.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

struct ServiceOptions : OutageOptions {
  Names nodes;
  bool no_wait = false;
};

int start_service(const ServiceOptions& options) {
  if (trim(options.reason).empty()) throw InputError("service start needs --reason");
  options.check();
  const Names nodes = whole_trays(select_nodes(options.nodes));
  const std::string list = compress_hostlist(nodes);
  Outage outage(nodes, Cause::service, "out for repair, " + by_whom(options.reason));
  if (options.no_wait && !options.force) {
    outage.drain_and_leave(options.dry_run);
    if (!options.dry_run)
      say("Draining " + list + ". To see when it may be pulled: sharedio status " + list);
    return exit_ok;
  }
  catch_interrupts();
  if (outage.take_out(options)) {
    say(list + " is safe to pull. Afterwards: sharedio service end " + list);
    return exit_ok;
  }
  if (options.dry_run) return exit_ok;
  say("Do not pull " + list + " yet. It stays drained until: sharedio service end " + list);
  return exit_fault;
}

// A crash of slurmctld may have lost every record, which the daemons are about to put back.
void await_lost_records(const Names& nodes) {
  const SlurmView view = read_slurm({.nodes = nodes, .settings = true});
  const bool shows_any = std::ranges::any_of(view.nodes, [](const Node& node) {
    const auto own = record_of(node);
    return own && outage_in(*own);
  });
  if (shows_any || now().wall > view.settings.value().controller_started + 10min) return;
  if (!hint(config().settings, nodes, view).empty()) pause_for(2s);
}

bool release_trays(const Names& nodes, const ServiceOptions& options, const Pulses& pulses) {
  const auto by_command = [&](const Claim& claim) {
    return claim.kind != ClaimKind::reboot && claim.kind != ClaimKind::roll &&
           (options.force || pulses.is_idle(claim));
  };
  const Names unsealed = unseal_trays(nodes, by_command, options.dry_run);
  const Names given = give_back(
      nodes, [](const auto&, const auto&) { return true; }, false, options.dry_run);
  const Names asleep = release_sleepers(nodes, options.dry_run);
  if (given.empty() && unsealed.empty() && asleep.empty())
    say(compress_hostlist(nodes) + " is not out for repair.");
  if (options.dry_run || options.no_wait) return true;
  catch_interrupts();
  const Duration limit = options.timeout ? Duration(static_cast<long>(*options.timeout * 1000))
                                         : config().settings.host_boot_time;
  return await_return(given, unsealed, limit);
}

int end_service(const ServiceOptions& options) {
  if (!options.dry_run) require_enforce_mode();
  const Names nodes = whole_trays(select_nodes(options.nodes));
  if (!options.dry_run) await_lost_records(nodes);
  const Pulses pulses =
      options.force ? Pulses() : take_pulses(nodes, {ClaimKind::guard, ClaimKind::power});
  if (!pulses.live.empty()) {
    throw std::runtime_error(fmt::format(
        "a guard's command or a power-off still runs on {}, and may reset the adapter. Let it end, "
        "or stop it. With --force, jobs start all the same, and die in that reset.",
        compress_hostlist(pulses.live)));
  }
  return despite_crashes([&] { return release_trays(nodes, options, pulses); }) ? exit_ok
                                                                                : exit_fault;
}

const Registration service_command(
    "service", "Take whole trays out, and put them back", [](Command command) {
      auto& options = command.options<ServiceOptions>();
      Command start =
          command.subcommand("start", "Drain the trays, and say when they are safe to pull");
      Command end = command.subcommand("end", "Return the trays once their links are good");
      for (Command* action : {&start, &end}) {
        action->add("nodes", options.nodes, "Host lists, partitions or ALL",
                    Command::Need::required);
        action->add("--no-wait", options.no_wait, "Return at once");
      }
      options.add_to(start);
      end.add("--timeout", options.timeout,
              "Seconds to wait for the links (default: HostBootTime)");
      end.add("--force", options.force, "Even if a guard's command or a power-off still runs");
      end.add("--dry-run", options.dry_run, "Say what would be done");
      start.action([&options] { return start_service(options); });
      end.action([&options] { return end_service(options); });
    });

}  // namespace
}  // namespace sharedio
