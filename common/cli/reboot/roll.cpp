// sharedio roll
#include <fmt/core.h>

#include "common/cli/changing.h"
#include "common/cli/reboot/orders.h"
#include "common/cli/reboot/run.h"
#include "common/cli/reboot/show_roll.h"
#include "common/cli/registry.h"
#include "common/controller/known_rolls.h"
#include "common/core/error.h"
#include "common/os/log.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

struct RollOptions {
  std::string name;
  bool dry_run = false;
  bool json = false;
  bool all = false;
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
  if (store.order().wish == Wish::cancel)
    throw std::runtime_error("the roll " + store.name() + " has been cancelled");
}

int pause_roll(const RollOptions& options) {
  const RollStore store = open_store(options);
  refuse_if_cancelled(store);
  if (is_over(store)) throw std::runtime_error("the roll " + store.name() + " has ended");
  if (options.dry_run) return say("Would pause the roll " + store.name()), exit_ok;
  await_driver(store, give_order(store, Wish::pause), false);
  say(
      fmt::format("The roll {0} is paused. Trays that have begun are finished. To go on: sharedio "
                  "roll resume {0}",
                  store.name()));
  return exit_ok;
}

int carry_on(const RollOptions& options, bool retries) {
  RollStore store = open_store(options);
  refuse_if_cancelled(store);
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
  if (!was_over && !await_driver(store, order, false)) drive_here(store, false, true);
  say(fmt::format(
      "The roll {} is cancelled.{}", store.name(),
      store.is_driven() && !was_over
          ? " Trays that have begun are finished, and those that have failed stay drained."
          : ""));
  return exit_ok;
}

int drive_detached(const RollOptions& options) {
  RollStore store = open_store(options);
  log_to_file(store.log_path());
  return drive_here(store, false);
}

const Registration roll_command(
    "roll", "List, show, pause, resume, retry or cancel stored rolls", [](Command command) {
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
      add("drive", "What sharedioctld runs for a detached roll", false, false,
          [&] { return drive_detached(options); });
    });

}  // namespace
}  // namespace sharedio
