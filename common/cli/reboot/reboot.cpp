// sharedio reboot
#include <fmt/core.h>
#include <unistd.h>

#include "common/cli/changing.h"
#include "common/cli/reboot/plan.h"
#include "common/cli/reboot/run.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/os/interrupt.h"
#include "common/os/machine.h"
#include "common/roll/ledger.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr int min_lease = 10;
constexpr int max_lease = 86'400;

struct RebootOptions {
  Names nodes;
  std::string next_state;
  std::string reason;
  std::string max_trays;
  int lease = static_cast<int>(RollRules().lease.count());
  bool force = false;
  bool no_backfill = false;
  bool dry_run = false;
  bool json = false;
};

void check_usage(const RebootOptions& options) {
  if (options.force && trim(options.reason).empty()) {
    throw InputError("--force kills jobs, and needs --reason");
  }
  if (!options.max_trays.empty() && parse_number<std::size_t>(options.max_trays).value_or(0) == 0) {
    throw InputError("--max-trays must be a whole number, and 1 or more");
  }
  if (options.lease < min_lease || options.lease > max_lease) {
    throw InputError(fmt::format("--lease must be from {} to {} seconds", min_lease, max_lease));
  }
  split_selection(options.nodes);
}

RollRules rules_from(const RebootOptions& options, std::size_t trays, const SlurmSettings& slurm) {
  const Settings& settings = config().settings;
  const std::string next = lower(options.next_state);
  return {
      .id = new_claim_id(),
      .max_trays = parse_number<std::size_t>(options.max_trays).value_or(default_max_trays(trays)),
      .next = next == "down"     ? NextState::down
              : next == "resume" ? NextState::resume
                                 : NextState::none,
      .reason = printable(without_slurms_marks(std::string(trim(options.reason))), max_reason),
      .force = options.force,
      .backfill = !options.no_backfill,
      .has_check = !settings.check_command.empty(),
      .lease = std::chrono::seconds(options.lease),
      .resume_timeout = slurm.resume_timeout,
      .outage_time = settings.host_boot_time,
      .link_wait_time = settings.adapter_wait_time + settings.link_stable_time};
}

Names members_of(const std::vector<Tray>& trays, const SlurmView& view) {
  const NodeIndex index = index_nodes(view);
  Names members;
  for (const auto& tray : trays) {
    for (auto& name : tray.nodes()) {
      if (!index.contains(name)) {
        throw InputError(
            fmt::format("{} names {}, which is not a node in Slurm", config_path(), name));
      }
      members.push_back(std::move(name));
    }
  }
  return members;
}

int reboot(const RebootOptions& options) {
  check_usage(options);
  const Config& site = config();
  if (!options.dry_run) require_enforce_mode();
  SlurmView view = read_slurm(
      {.all_nodes = true, .jobs = options.dry_run, .reservations = true, .settings = true});
  const Names named = select_nodes(options.nodes, view);
  if (named.empty()) throw InputError(printable(join(options.nodes, " "), 200) + " has no nodes");
  const auto trays = adapter_groups(site.trays_of(named), named);
  const Names members = members_of(trays, view);
  const RollRules rules = rules_from(options, trays.size(), view.settings.value());
  const Changes enrolment = enrol(members, view, now().wall);
  if (options.dry_run) {
    foresee(view.reservations.value(), enrolment);
    return print_plan(survey(trays, view), rules, options.json);
  }
  // Slurm would let its administrators reboot, but the daemons take a hint only from these two.
  if (::geteuid() != 0 && ::geteuid() != view.settings->slurm_user) {
    throw std::runtime_error("permission denied: only root or SlurmUser may reboot nodes");
  }
  catch_interrupts();
  return run_roll(trays, members, enrolment, rules, options.json);
}

const Registration reboot_command(
    "reboot", "Reboot whole trays in waves, keeping them at work until then", [](Command command) {
      auto& options = command.options<RebootOptions>();
      command.add("nodes", options.nodes, "Host lists, partitions or ALL", Command::Need::required);
      command.add_choice("--nextstate", options.next_state, {"resume", "down"},
                         "The state after the reboot (default: as before)");
      command.add("--reason", options.reason, "Why, for sinfo -R");
      command.add("--max-trays", options.max_trays,
                  "The most trays that are out at a time, failed ones included (default: a tenth, "
                  "and at least 8)");
      command.add("--force", options.force,
                  "Kill the jobs in the way, after listing them; needs --reason");
      command.add("--no-backfill", options.no_backfill, "Drain each tray when its turn comes");
      command.add("--lease", options.lease,
                  "Seconds for which a drain outlives this command, if it is killed");
      command.add("--dry-run", options.dry_run, "Print the plan");
      command.add("--json", options.json, "Print JSON: the plan, or one object for each event");
      command.action([&options] { return reboot(options); });
    });

}  // namespace
}  // namespace sharedio
