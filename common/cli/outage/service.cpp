// sharedio service start|end
#include "common/cli/changing.h"
#include "common/cli/outage/give_back.h"
#include "common/cli/outage/outage.h"
#include "common/cli/outage/pulse.h"
#include "common/cli/outage/tray_check.h"
#include "common/cli/reboot/orders.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

struct ServiceOptions : OutageOptions {
  Names nodes;
  bool no_wait = false;
  bool checks = false;
  bool keeps_repair = false;
};

int take_out_for_repair(const ServiceOptions& options, const Names& nodes, Logbook& book) {
  const std::string list = compress_hostlist(nodes);
  ClaimRunner runner(config(), nodes, ClaimKind::service,
                     "out for repair, " + by_whom(options.reason), options.force);
  if (!options.dry_run) runner.keep_rates(present_rates(nodes));
  if (options.no_wait && !options.force) {
    begin_taking_out(runner, options);
    book.note("drained, without waiting", true);
    if (!options.dry_run)
      say("Draining " + list + ". To see when it may be pulled: sharedio status " + list);
    return exit_ok;
  }
  catch_interrupts();
  const Taken taken = take_out(runner, options, book);
  if (taken == Taken::out) {
    book.note("safe to pull", true);
    say(list + " is safe to pull. Afterwards: sharedio service end " + list);
    return exit_ok;
  }
  if (options.dry_run) return exit_ok;
  book.note(
      taken == Taken::not_yet ? "drained, but not yet safe to pull" : "ended by somebody else",
      true);
  say("Do not pull " + list + " yet. What is drained stays so until: sharedio service end " + list);
  return exit_fault;
}

int start_service(const ServiceOptions& options) {
  if (trim(options.reason).empty()) throw InputError("service start needs --reason");
  options.check();
  const Names nodes = whole_trays(select_nodes(options.nodes));
  Logbook book(nodes, "service start", options.reason, options.dry_run);
  return book.during([&] { return take_out_for_repair(options, nodes, book); });
}

// Takes the trays that fail off the list. Only those that are held are checked. True if all pass.
bool check_before_release(Names& nodes, Duration patience) {
  Rates before;
  Names held;
  for (const auto& node : read_slurm({.nodes = nodes}).nodes) {
    for (const auto& claim : node.claims) {
      if (!claim.live() || claim.kind == ClaimKind::reboot) continue;
      held.push_back(node.name);
      const Tray tray = config().tray_of(node.name);
      const Names names = !claim.nodes.empty()    ? claim.nodes
                          : tray.shares_adapter() ? tray.nodes()
                                                  : Names{node.name};
      for (std::size_t i = 0; i < std::min(names.size(), claim.rates.size()); ++i) {
        if (claim.rates[i] > 0) before[names[i]] = std::max(before[names[i]], claim.rates[i]);
      }
    }
  }
  const auto failures = check_whole_trays(held, before, patience);
  for (const auto& [host, cause] : failures) {
    log("{} stays drained. To release it all the same, leave --check out.", host);
    log_deed(whole_trays({host}), "service end", "", "refused: " + cause);
  }
  std::erase_if(nodes, [&](auto& node) { return failures.contains(config().tray_of(node).host); });
  return failures.empty();
}

int end_service(const ServiceOptions& options) {
  if (!options.dry_run) require_enforce_mode();
  Names nodes = whole_trays(select_nodes(options.nodes));
  const Pulses pulses =
      options.force ? Pulses()
                    : take_pulses(nodes, {ClaimKind::guard, ClaimKind::power, ClaimKind::roll});
  if (!pulses.live.empty()) {
    throw std::runtime_error(fmt::format(
        "a guard's command, a roll's step or a power-off still runs on {}, and may reset the "
        "adapter. Let it end, or stop it. With --force, jobs start all the same, and die in that "
        "reset.",
        pulses.where()));
  }
  bool spares = false;
  // The repairs and power-offs. They may be a colleague's, hidden by a guard that has failed.
  std::set<std::string> repairs;
  const auto is_outage = [&](const Claim& claim) {
    const bool is_idle = options.force || pulses.is_idle(claim);
    spares = spares || !is_idle;
    if (claim.kind == ClaimKind::service || claim.is_seen_off()) {
      const auto by = std::min(claim.text.find(", by "), claim.text.size());
      repairs.insert(claim.left ? "a power-off" + claim.text.substr(by) : claim.text);
      if (options.keeps_repair) return false;
    }
    if (claim.kind == ClaimKind::roll) return claim.is_cut_off();
    return claim.kind != ClaimKind::reboot && is_idle;
  };
  const Duration limit = options.timeout ? Duration(static_cast<long>(*options.timeout * 1000))
                                         : config().settings.host_boot_time;
  catch_interrupts();
  const bool has_passed = !options.checks || options.dry_run || check_before_release(nodes, limit);
  if (nodes.empty()) return has_passed ? exit_ok : exit_fault;
  const GivenBack given =
      give_back({.nodes = nodes,
                 .ends = is_outage,
                 .dry_run = options.dry_run,
                 .wait = options.no_wait ? std::nullopt : std::optional(limit)});
  if (!options.dry_run) {
    note_given_up({given.nodes.begin(), given.nodes.end()});
    log_deed({given.nodes.begin(), given.nodes.end()}, "service end", "",
             options.keeps_repair && !repairs.empty() ? "ended all but the repair"
             : given.returned                         ? "released"
                                                      : "released, but not back yet");
  }
  for (const auto& text :
       options.dry_run || options.keeps_repair ? std::set<std::string>() : repairs)
    say("This ends: " + printable(text));
  if (spares) throw std::runtime_error("a guard or a power-off may still run. Try this again.");
  if (given.nodes.empty()) {
    say(compress_hostlist(nodes) +
        (options.keeps_repair ? " has nothing that has failed." : " is not out for repair."));
  }
  return given.returned && has_passed ? exit_ok : exit_fault;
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
      end.add("--force", options.force,
              "Even if a guard's command, a step or a power-off still runs");
      end.add("--check", options.checks, "Return only the trays that pass a roll's check");
      end.add("--keep-repair", options.keeps_repair,
              "End only a guard, a step or a power-off that has failed or was killed");
      end.add("--dry-run", options.dry_run, "Say what would be done");
      start.action([&options] { return start_service(options); });
      end.action([&options] { return end_service(options); });
    });

}  // namespace
}  // namespace sharedio
