// sharedio reboot
#include <fmt/core.h>
#include <unistd.h>

#include "common/cli/changing.h"
#include "common/cli/output.h"
#include "common/cli/reboot/limit_options.h"
#include "common/cli/reboot/orders.h"
#include "common/cli/reboot/plan.h"
#include "common/cli/reboot/run.h"
#include "common/cli/reboot/vetting.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/controller/known_rolls.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/roll/ledger.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr int min_lease = 10;
constexpr int max_lease = 86'400;

struct RebootOptions {
  RollSpec spec;
  Names nodes;
  LimitOptions limits;
  int lease = static_cast<int>(RollRules().lease.count());
  bool dry_run = false;
  bool json = false;
};

// All but its nodes, for which Slurm has to be read.
RollSpec spec_from(const RebootOptions& options) {
  RollSpec spec = options.spec;
  if (spec.force && trim(spec.reason).empty())
    throw InputError("--force kills jobs, and needs --reason");
  if (options.lease < min_lease || options.lease > max_lease)
    throw InputError(fmt::format("--lease must be from {} to {} seconds", min_lease, max_lease));
  split_selection(options.nodes);
  spec.owner = user_name();
  spec.created = now().wall;
  spec.reason = printable(without_slurms_marks(std::string(trim(spec.reason))), max_reason);
  spec.next_state = lower(spec.next_state);
  spec.lease = std::chrono::seconds(options.lease);
  options.limits.apply(spec);
  if (!spec.steps_file.empty()) spec.steps = read_file(spec.steps_file, max_steps_size);
  if (!spec.name.empty()) const RollStore named(config().settings, spec.name);
  vet_programs(spec);
  return spec;
}

// The name of one that has to be stored says which command it came from.
void identify(RollSpec& spec) {
  if (spec.name.empty() && (spec.detach || !spec.steps_file.empty()))
    spec.name =
        fmt::format("roll-{:08x}", stable_hash(join({spec.nodes, spec.reason, spec.steps}, "\n")));
  spec.key = spec.name.empty() ? fmt::format("{:08x}", stable_hash(spec.reason)) : new_claim_id();
}

// Slurm has its ledger, or a claim of it.
bool is_open(const RollSpec& stored, const SlurmView& view) {
  const RollRules rules{.key = stored.key, .name = stored.name};
  const auto is_held = [&](const Node& node) {
    return std::ranges::any_of(node.claims,
                               [&](auto& claim) { return rules.owns(claim) && claim.live(); });
  };
  return std::ranges::any_of(view.nodes, is_held) ||
         std::ranges::any_of(view.reservations.value(),
                             [&](auto& own) { return is_own_ledger(own, rules); });
}

// Whether this command carries on the stored roll, whose key it then takes. It never takes over the
// progress of one that was to do something else.
bool carries_on(RollSpec& spec, const RollStore& store, const SlurmView& view, bool is_named) {
  if (!store.exists()) return false;
  const RollSpec stored = store.spec();
  if (store.is_driven()) {
    throw std::runtime_error(fmt::format(
        "the roll {0} is under way already. To change its limits: sharedio roll set {0}",
        spec.name));
  }
  const bool is_cancelled = store.order().wish == Wish::cancel;
  if (!is_open(stored, view)) {
    if (!is_named || is_cancelled || !store.state().nodes.contains("skipped")) return false;
    throw InputError(
        fmt::format("the roll {0} has skipped trays. Use another name, or: sharedio roll retry "
                    "{0}, or cancel {0}",
                    spec.name));
  }
  if (is_cancelled) {
    throw InputError(
        fmt::format("the roll {0} is cancelled, but still has trays. Use another name, or see: "
                    "sharedio roll show {0}",
                    spec.name));
  }
  if (std::tie(spec.nodes, spec.reason, spec.steps) !=
      std::tie(stored.nodes, stored.reason, stored.steps)) {
    throw InputError(
        fmt::format("the roll {0} is still open, with other nodes, steps or another reason. Use "
                    "another name, or to mend its steps: sharedio roll set {0} --steps FILE",
                    spec.name));
  }
  std::tie(spec.key, spec.created, spec.owner) = std::tie(stored.key, stored.created, stored.owner);
  return true;
}

void store_roll(const RollSetup& setup, const RollRun& run, bool is_new, RollStore& store) {
  if (is_new && store.exists()) store.set_aside();
  if (!store.take())
    throw std::runtime_error("another command has just started the roll " + store.name());
  RollState state = store.state();
  store_trays(setup, run.memories, std::vector<Move>(run.memories.size()), state, store);
  store.put(setup.spec);
  give_order(store, Wish::run);
}

int detach(const RollSetup& setup, const RollRun& run, bool is_new) {
  const std::string& name = setup.spec.name;
  {
    RollStore taken(config().settings, name);
    store_roll(setup, run, is_new, taken);
  }
  const RollStore store(config().settings, name);
  await_driver(store, store.order(), true);
  if (run.json) {
    say(json_text({{"version", message_version},
                   {"event", "detached"},
                   {"time", now().wall},
                   {"name", name},
                   {"warnings", run.warnings}}));
    return exit_ok;
  }
  for (const auto& warning : run.warnings) say("Warning: " + warning);
  for (std::size_t i = 0; i < run.memories.size(); ++i) {
    if (run.memories[i].state == TrayState::skipped)
      say(compress_hostlist(setup.trays[i].nodes()) + " skipped: " + run.memories[i].detail);
  }
  say(fmt::format("sharedioctld has the roll {0}. To follow it: sharedio roll show {0}", name));
  return exit_ok;
}

void check_rights(const RollSpec& spec, const SlurmSettings& slurm) {
  if (!spec.name.empty()) require_root_for("start a roll with --name, --steps or --detach");
  // Slurm would let its administrators reboot, but the daemons take a hint only from these two.
  if (!is_root() && ::geteuid() != slurm.slurm_user)
    throw std::runtime_error("permission denied: only root or SlurmUser may reboot nodes");
  if (spec.detach) detach_roll(config().settings, "");
}

int reboot(const RebootOptions& options) {
  RollSpec spec = spec_from(options);
  if (!options.dry_run) require_enforce_mode();
  const bool plans = options.dry_run || spec.deadline != WallTime{};
  SlurmView view =
      read_slurm({.all_nodes = true, .jobs = plans, .reservations = true, .settings = true});
  const Names named = select_nodes(options.nodes, view);
  if (named.empty()) throw InputError(printable(join(options.nodes, " "), 200) + " has no nodes");
  spec.nodes = compress_hostlist(named);
  identify(spec);
  if (!options.dry_run) check_rights(spec, view.settings.value());

  std::optional<RollStore> store;
  if (!spec.name.empty()) store.emplace(config().settings, spec.name);
  const bool is_new = !store || !carries_on(spec, *store, view, !options.spec.name.empty());
  const RollSetup setup = set_up(spec, std::move(view));
  vet_roll(setup);
  RollRun run{.memories = recall_trays(setup, is_new ? nullptr : &*store), .json = options.json};
  run.warnings = run_preflight(setup, run.memories);
  if (options.dry_run) return print_plan(setup, run.memories, run.warnings, options.json);
  std::ranges::copy(deadline_warnings(setup, run.memories), std::back_inserter(run.warnings));
  if (spec.detach) return detach(setup, run, is_new);
  if (store) store_roll(setup, run, is_new, *(run.store = &*store));
  return run_roll(setup, std::move(run));
}

const Registration reboot_command(
    "reboot", "Reboot or update whole trays in waves, keeping them at work until then",
    [](Command command) {
      auto& options = command.options<RebootOptions>();
      RollSpec& spec = options.spec;
      command.add("nodes", options.nodes, "Host lists, partitions or ALL", Command::Need::required);
      command.add("--steps", spec.steps_file,
                  "A file of steps, for each tray in place of the reboot");
      command.add("--name", spec.name, "Store the roll under this name, for sharedio roll");
      command.add("--detach", spec.detach, "Hand it to sharedioctld, and return");
      command.add_choice("--nextstate", spec.next_state, {"resume", "down"},
                         "The state after the reboot (default: as before)");
      command.add("--reason", spec.reason, "Why, for sinfo -R");
      options.limits.add_to(command);
      command.add("--force", spec.force,
                  "Kill the jobs in the way, after listing them; needs --reason");
      command.add("--no-backfill", spec.no_backfill, "Drain each tray when its turn comes");
      command.add("--no-preflight", spec.no_preflight, "Do without the doctor's checks");
      command.add("--lease", options.lease,
                  "Seconds for which a drain outlives this command, if it is killed");
      command.add("--dry-run", options.dry_run, "Print the plan");
      command.add("--json", options.json, "Print JSON: the plan, or one object for each event");
      command.action([&options] { return reboot(options); });
    });

}  // namespace
}  // namespace sharedio
