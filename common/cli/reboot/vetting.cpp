#include "common/cli/reboot/vetting.h"

#include <fmt/core.h>

#include <set>

#include "common/cli/reboot/preflight.h"
#include "common/cli/registry.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/partner/call.h"
#include "common/roll/ledger.h"

namespace sharedio {
namespace {

[[noreturn]] void reject_step(const RollSpec& spec, const RollStep& step,
                              const std::string& cause) {
  throw InputError(fmt::format("{}:{}: {}", spec.steps_file, step.line, cause));
}

void vet_task(const RollSetup& setup, const RollStep& step, bool follows_boot,
              const std::map<std::string, Answer>& answers) {
  bool is_known = config().settings.tasks.contains(step.task);
  std::map<std::string, Names> faults;
  for (const auto& tray : setup.trays) {
    for (const auto& node : step.nodes_in(tray.nodes())) {
      const auto answer = answers.find(node);
      if (answer == answers.end() || !answer->second.error.empty()) continue;
      const Json& tasks = answer->second.reply.at("tasks");
      is_known = is_known || tasks.contains(step.task);
      const auto fault = tasks.value(step.task, "its sharedio.conf has no such task");
      if (!fault.empty()) faults[fault].push_back(node);
    }
  }
  if (!is_known) {
    reject_step(setup.spec, step,
                fmt::format("unknown task '{0}': sharedio.conf has no line Task={0} Command=...",
                            step.task));
  }
  // A boot may bring a new image, which has it.
  if (follows_boot || faults.empty()) return;
  const auto& [fault, nodes] = *faults.begin();
  reject_step(setup.spec, step,
              fmt::format("the task {} cannot run on {}: {}", step.task,
                          printable(compress_hostlist(nodes), 200), printable(fault, 200)));
}

void vet_tasks(const RollSetup& setup) {
  using enum RollStep::Kind;
  const auto& steps = setup.rules.steps.list;
  if (std::ranges::count(steps, task, &RollStep::kind) == 0) return;
  const auto answers =
      ask_daemons(config().settings, setup.members, setup.view, {{"op", "tasks"}}, 3s);
  bool follows_boot = false;
  for (const auto& step : steps) {
    if (step.kind == task) vet_task(setup, step, follows_boot, answers);
    follows_boot = follows_boot || step.kind == reboot || step.kind == power_on;
  }
}

void vet_limits(const RollSetup& setup) {
  const RollRules& rules = setup.rules;
  const WallTime time = now().wall;
  if (rules.canaries > setup.trays.size())
    throw InputError(fmt::format("--canary is {}, but there are only {} trays", rules.canaries,
                                 setup.trays.size()));
  if (rules.deadline <= time)
    throw InputError("--deadline has passed: it is " + local_time(rules.deadline));
  if (rules.window.next_open(time) >= rules.deadline)
    throw InputError("--window does not open before --deadline, which is " +
                     local_time(rules.deadline));
}

// Rolls without a name would share their reservations.
void vet_company(const RollSetup& setup) {
  const std::set<std::string> members(setup.members.begin(), setup.members.end());
  for (const auto& reservation : setup.view.reservations.value()) {
    const auto other = ledger_in(reservation);
    if (!other || !setup.rules.name.empty() || !other->name.empty() ||
        setup.rules.has_key(other->key) || !other->is_driven(now().wall) ||
        std::ranges::none_of(reservation.nodes, [&](auto& node) { return members.contains(node); }))
      continue;
    throw std::runtime_error(fmt::format(
        "{} has some of these nodes, and its command runs, or did until just now. Give this one a "
        "--name, or try again after {}",
        other->title(), local_time(other->driven_until)));
  }
}

Names warnings_on(const RollSetup& setup) {
  const RollRules& rules = setup.rules;
  Names warnings;
  if (rules.next == NextState::down)
    warnings.emplace_back(
        "with --nextstate DOWN the roll ends with every node DOWN, until you resume it");
  if (rules.steps.empty()) return warnings;
  Names split;
  for (const auto& tray : setup.trays) {
    if (tray.clients.empty() && !config().tray_of(tray.host).clients.empty())
      split.push_back(tray.host);
  }
  if (!split.empty()) {
    warnings.push_back(
        fmt::format("{} has a Y cable, so each node goes by itself. No step may touch its partner",
                    printable(compress_hostlist(split), 200)));
  }
  return warnings;
}

}  // namespace

void vet_programs(const RollSpec& spec) {
  Steps steps = steps_of(spec);
  if (steps.skip_if) steps.list.insert(steps.list.begin(), *steps.skip_if);
  const Settings& settings = config().settings;
  for (const auto& step : steps.list) {
    const Names& command = step.kind == RollStep::Kind::power_off  ? settings.power_off_command
                           : step.kind == RollStep::Kind::power_on ? settings.power_on_command
                                                                   : step.command;
    const std::string fault = command.empty() ? "" : why_not_runnable(command.front());
    if (!fault.empty()) reject_step(spec, step, "cannot run " + fault);
  }
}

void vet_roll(const RollSetup& setup) {
  const NodeIndex index = index_nodes(setup.view);
  for (const auto& name : setup.members) {
    if (!index.contains(name))
      throw InputError(
          fmt::format("{} names {}, which is not a node in Slurm", config_path(), name));
  }
  vet_limits(setup);
  vet_tasks(setup);
  vet_company(setup);
}

Names run_preflight(const RollSetup& setup, std::vector<TrayMemory>& memories) {
  Names warnings = warnings_on(setup);
  if (setup.spec.no_preflight) return warnings;
  Names nodes;
  for (std::size_t i = 0; i < memories.size(); ++i) {
    if (memories[i].state == TrayState::queued)
      std::ranges::copy(setup.trays[i].nodes(), std::back_inserter(nodes));
  }
  const Preflight found = preflight(nodes, setup.view);
  for (std::size_t i = 0; i < memories.size(); ++i) {
    for (const auto& node : setup.trays[i].nodes()) {
      if (found.refused.contains(node))
        memories[i] = {.state = TrayState::skipped, .detail = found.refused.at(node)};
    }
  }
  warnings.insert(warnings.end(), found.warnings.begin(), found.warnings.end());
  return warnings;
}

}  // namespace sharedio
