// sharedio roll
#include <fmt/core.h>

#include "common/cli/changing.h"
#include "common/cli/reboot/limit_options.h"
#include "common/cli/reboot/orders.h"
#include "common/cli/reboot/run.h"
#include "common/cli/reboot/show_roll.h"
#include "common/cli/reboot/vetting.h"
#include "common/cli/registry.h"
#include "common/controller/known_rolls.h"
#include "common/core/error.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/offspring.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

struct RollOptions {
  std::string name;
  bool dry_run = false;
  bool json = false;
  bool all = false;
  LimitOptions limits;
  std::string steps_file;
};

RollStore open_store(const RollOptions& options) {
  RollStore store(config().settings, options.name);
  require_root_for("change a roll");
  if (!store.exists()) {
    throw InputError(
        fmt::format("{}/rolls has no roll {}. A roll is changed on the machine that has it",
                    config().settings.controller.state_directory, options.name));
  }
  return store;
}

// A cancel runs no further step. So the trays that are in the middle of theirs fail.
void abandon_steps(const RollSetup& setup, std::vector<TrayMemory>& memories) {
  for (auto& memory : memories) {
    const StepProgress& steps = memory.steps;
    if (steps.starts == 0 || steps.done == setup.rules.steps.list.size() ||
        is_settled(memory.state) || memory.state == TrayState::failed)
      continue;
    memory.state = TrayState::failed;
    memory.detail = "the roll was cancelled in " + setup.rules.steps.place_of(steps.done);
    memory.steps.begun = false;
  }
}

int drive_here(RollStore& store, bool json, bool abandons = false) {
  if (!store.take()) throw std::runtime_error("another command drives the roll " + store.name());
  require_enforce_mode();
  const RollSetup setup =
      set_up(store.spec(), read_slurm({.all_nodes = true, .reservations = true, .settings = true}));
  RollRun run{.store = &store, .memories = recall_trays(setup, &store), .json = json};
  if (abandons) abandon_steps(setup, run.memories);
  return run_roll(setup, std::move(run));
}

bool is_over(const RollStore& store) {
  const std::string outcome = store.state().outcome;
  return !store.is_driven() && (outcome == "finished" || outcome == "cancelled");
}

void refuse_if_cancelled(const RollStore& store) {
  if (store.order().wish != Wish::cancel) return;
  throw std::runtime_error(fmt::format(
      "the roll {0} has been cancelled. For what is left: sharedio roll show {0}", store.name()));
}

// Two flashes of one adapter must not overlap.
void refuse_if_a_step_runs(const RollStore& store) {
  for (const auto& [nodes, memory, turn] : store.trays()) {
    if (!is_cut_off(memory.state, memory.claim)) continue;
    if (const auto orphan = find_offspring(step_mark(memory.claim.value(), nodes.at(0)))) {
      throw std::runtime_error(fmt::format(
          "the step that was cut off on {} still runs, as process {}. Let it end, or stop it",
          nodes.front(), *orphan));
    }
  }
}

int pause_roll(const RollOptions& options) {
  const RollStore store = open_store(options);
  refuse_if_cancelled(store);
  if (is_over(store)) throw std::runtime_error("the roll " + store.name() + " has ended");
  if (options.dry_run) return say("Would pause the roll " + store.name()), exit_ok;
  const bool is_heard = await_driver(store, give_order(store, Wish::pause), false);
  say(fmt::format("The roll {0} is paused. {1}. To go on: sharedio roll resume {0}", store.name(),
                  is_heard ? "Trays that have begun are finished"
                           : "Nothing drives it, so its trays stay as they are"));
  return exit_ok;
}

int carry_on(const RollOptions& options, bool retries) {
  RollStore store = open_store(options);
  refuse_if_cancelled(store);
  if (retries) refuse_if_a_step_runs(store);
  const auto nodes = store.state().nodes;
  Names again;
  for (const char* word : {"failed", "skipped"}) {
    if (nodes.contains(word)) again.push_back(nodes.at(word));
  }
  if (retries && again.empty())
    return say("The roll " + store.name() + " has no tray that has failed or was skipped."),
           exit_ok;
  if (!retries && is_over(store) && !nodes.contains("failed"))
    return say("The roll " + store.name() + " has ended."), exit_ok;
  const std::string what = retries ? "try " + join(again, ",") + " again" : "carry on";
  if (options.dry_run)
    return say(fmt::format("The roll {} would {}.", store.name(), what)), exit_ok;
  const bool detach = store.spec().detach;
  if (detach && !store.is_driven()) detach_roll(config().settings, "");
  // A retry does not end a pause.
  const Wish wish = retries && store.is_driven() ? store.order().wish : Wish::run;
  if (!await_driver(store, give_order(store, wish, retries), detach))
    return drive_here(store, options.json);
  if (!options.json) say(fmt::format("The roll {} will {}.", store.name(), what));
  return exit_ok;
}

int cancel_roll(const RollOptions& options) {
  RollStore store = open_store(options);
  if (options.dry_run) {
    say("Would cancel the roll " + store.name() + ", and give back each tray that has not begun.");
    return exit_ok;
  }
  const bool was_over = is_over(store) && !store.state().nodes.contains("failed");
  const RollOrder order = give_order(store, Wish::cancel);
  if (was_over) return say("The roll " + store.name() + " has ended."), exit_ok;
  if (!await_driver(store, order, false)) drive_here(store, false, true);
  say(fmt::format(
      "The roll {} is cancelled.{}", store.name(),
      store.is_driven()
          ? " Trays that have begun are finished, and those that have failed stay drained."
          : ""));
  return exit_ok;
}

// A tray's progress is a number of steps, so each step has to keep its place.
void replace_steps(const std::string& file, RollStore& store, RollSpec& spec) {
  if (!store.take()) {
    throw std::runtime_error(fmt::format(
        "the roll {0} runs. Its steps can be mended once it has stopped or ended", store.name()));
  }
  const Steps before = steps_of(spec);
  spec.steps_file = file;
  spec.steps = read_file(file, max_steps_size);
  if (!std::ranges::equal(before.list, steps_of(spec).list, {}, &RollStep::kind, &RollStep::kind))
    throw InputError(file + ": must have the same kinds of step as before, in the same order");
  vet_programs(spec);
}

int set_roll(const RollOptions& options) {
  RollStore store = open_store(options);
  refuse_if_cancelled(store);
  if (options.limits == LimitOptions() && options.steps_file.empty())
    throw InputError("nothing to change: give a limit or --steps");
  RollSpec spec = store.spec();
  options.limits.apply(spec);
  if (!options.steps_file.empty()) replace_steps(options.steps_file, store, spec);
  vet_roll(set_up(spec, read_slurm({.all_nodes = true, .reservations = true, .settings = true})));
  if (options.dry_run) return say("Would change the roll " + store.name()), exit_ok;
  store.put(spec);
  const RollOrder order = give_order(store, store.order().wish);
  const bool is_heard = options.steps_file.empty() && await_driver(store, order, false);
  say(fmt::format("The roll {} is changed{}.", store.name(),
                  is_heard ? "" : ", for its next resume or retry"));
  return exit_ok;
}

int drive_detached(const RollOptions& options) {
  RollStore store = open_store(options);
  log_to_file(store.log_path());
  return drive_here(store, false);
}

const Registration roll_command(
    "roll", "Follow and steer the rolls that are stored", [](Command command) {
      auto& options = command.options<RollOptions>();
      const auto add = [&](const char* word, const char* summary, bool changes, bool has_json,
                           std::function<int()> action) {
        Command sub = command.subcommand(word, summary);
        sub.add("name", options.name, "The roll's name", Command::Need::required);
        if (changes) sub.add("--dry-run", options.dry_run, "Say what would be done");
        if (has_json) sub.add("--json", options.json, "Print JSON");
        sub.action(std::move(action));
        return sub;
      };
      Command list = command.subcommand("list", "One line for each roll");
      list.add("--json", options.json, "Print JSON");
      list.action([&] { return list_rolls(options.json); });
      add("show", "Its progress, its expected end, and what needs a person", false, true, [&] {
        return show_roll(options.name, options.all, options.json);
      }).add("--all", options.all, "Every tray, however many there are");
      add("pause", "Begin no further tray, and give back those that wait", true, false,
          [&] { return pause_roll(options); });
      add("resume", "Carry on after a pause, or after its command has ended", true, true,
          [&] { return carry_on(options, false); });
      add("retry", "Do the trays that were skipped, and repeat the steps that have failed", true,
          true, [&] { return carry_on(options, true); });
      add("cancel", "Give back each tray that has not begun, and close the roll", true, false,
          [&] { return cancel_roll(options); });
      Command set = add("set", "Change its limits, or mend its steps", true, false,
                        [&] { return set_roll(options); });
      options.limits.add_to(set);
      set.add("--steps", options.steps_file, "Other commands for the same steps");
      add("drive", "What sharedioctld runs for a detached roll", false, false,
          [&] { return drive_detached(options); });
    });

}  // namespace
}  // namespace sharedio
