#include "common/cli/reboot/site_work.h"

#include <fmt/core.h>

#include "common/cli/registry.h"
#include "common/core/hostlist.h"
#include "common/os/parallel.h"
#include "common/os/subprocess.h"
#include "common/runner/power_order.h"
#include "common/runner/site_command.h"

namespace sharedio {
namespace {

// Of SkipIf and CheckCommand. Steps are limited by the trays that are out.
constexpr std::size_t max_questions = 32;
constexpr std::size_t lines_kept = 10;
// A reason has little room.
constexpr std::size_t max_quoted_output = 180;

WorkResult run_program(const Names& command, Duration limit, const std::string& output,
                       const std::string& mark = {}) {
  const Outcome outcome = run_logged(command, limit, output, mark);
  return work_result(outcome.ok() ? "" : outcome.describe(), outcome.was_cut_short(), output,
                     outcome.output);
}

}  // namespace

WorkResult work_result(const std::string& error, bool may_go_on, std::string output,
                       std::string_view tail) {
  WorkResult work{.result = {error, may_go_on}, .output = std::move(output)};
  if (error.empty()) return work;
  work.last_lines = last_lines(tail, lines_kept);
  Names quoted = work.last_lines;
  while (quoted.size() > 1 && join(quoted, " | ").size() > max_quoted_output)
    quoted.erase(quoted.begin());
  if (!quoted.empty()) work.result.error += ": " + join(quoted, " | ");
  return work;
}

WorkResult run_site_check(const Names& nodes, const std::string& output) {
  const Settings& settings = config().settings;
  const std::string list = compress_hostlist(nodes);
  WorkResult work;
  try {
    work = run_program(with_nodes(settings.check_command, list), settings.command_timeout, output);
  } catch (const std::exception& error) {
    work.result.error = fmt::format("could not start: {}", error.what());
  }
  std::string& error = work.result.error;
  if (!error.empty()) error = fmt::format("CheckCommand for {} {}", list, error);
  return work;
}

void note_result(WorkResult work, TrayMemory& memory) {
  memory.steps.result = std::move(work.result);
  memory.output = std::move(work.output);
  memory.last_lines = std::move(work.last_lines);
}

std::string SiteWork::output_name(const std::string& node, const TrayMemory& memory,
                                  const RollStep& step) {
  const std::size_t repeats = memory.steps.starts - memory.steps.done - 1;
  return fmt::format("{}.{:02}{}.{}.log", node, memory.steps.done + 1,
                     repeats > 0 ? fmt::format("-{}", repeats + 1) : "",
                     lower(split(step.text, '=').front()));
}

std::string SiteWork::output_path(const std::string& name) const {
  return store_ != nullptr ? store_->outputs().path_of(name) : "";
}

const RollStep* SiteWork::local_step(const TrayMemory& memory) const {
  if (!memory.steps.begun || memory.steps.result || is_settled(memory.state)) return nullptr;
  const RollStep& step = setup_.rules.steps.list.at(memory.steps.done);
  return step.kind == RollStep::Kind::task || step.kind == RollStep::Kind::reboot ? nullptr : &step;
}

void SiteWork::note_cut_off(std::vector<TrayMemory>& memories) const {
  for (std::size_t i = 0; i < memories.size(); ++i) {
    const RollStep* step = local_step(memories[i]);
    if (step == nullptr) continue;
    const Folder outputs = store_->outputs();
    const std::string name = output_name(setup_.trays[i].host, memories[i], *step);
    const std::size_t size = outputs.size_of(name);
    note_result(
        work_result("was cut off, since the roll's command ended while it ran", true,
                    outputs.path_of(name), outputs.read(name, size - std::min(size, log_tail))),
        memories[i]);
  }
}

WorkResult SiteWork::switch_tray(const Names& nodes, bool on) const {
  PowerRun run{
      .nodes = nodes, .on = on, .announce = [](auto&) {}, .gives_up = [] { return false; }};
  std::ranges::copy_if(setup_.view.nodes, std::back_inserter(run.addresses.nodes),
                       [&](const Node& node) { return contains(nodes, node.name); });
  Names failures;
  for (const auto& [node, why] : switch_in_order(config(), run))
    failures.push_back(fmt::format("{}: {}", node, why));
  return {.result = {failures.empty() ? "" : "failed: " + join(failures, "; ")}};
}

void SiteWork::launch(std::size_t tray, Purpose purpose, std::function<WorkResult()> work) {
  const auto result = std::make_shared<WorkResult>();
  running_[tray] = {purpose, result, in_background([result, work = std::move(work)] {
                      try {
                        *result = work();
                      } catch (const std::exception& error) {
                        result->result.error = fmt::format("could not start: {}", error.what());
                      }
                    })};
}

void SiteWork::start(const std::vector<Move>& moves, const std::vector<TrayMemory>& memories,
                     bool only_steps) {
  auto questions = static_cast<std::size_t>(std::ranges::count_if(
      running_, [](const auto& entry) { return entry.second.purpose != Purpose::step; }));
  for (std::size_t i = 0; i < moves.size(); ++i) {
    if (running_.contains(i)) continue;
    const std::string& host = setup_.trays[i].host;
    const bool may_ask = !only_steps && questions < max_questions;
    if (const RollStep* step = local_step(memories[i])) {
      launch(i, Purpose::step,
             [this, step, nodes = setup_.trays[i].nodes(),
              mark = step_mark(memories[i].claim.value(), host),
              output = output_path(output_name(host, memories[i], *step))] {
               if (step->command.empty())
                 return switch_tray(nodes, step->kind == RollStep::Kind::power_on);
               return run_program(command_for(*step, nodes), step->timeout, output, mark);
             });
    } else if (may_ask && !moves[i].to_check.empty()) {
      ++questions;
      launch(i, Purpose::check,
             [nodes = moves[i].to_check, output = output_path(host + ".check.log")] {
               return run_site_check(nodes, output);
             });
    } else if (may_ask && awaits_skip_if(memories[i], setup_.rules)) {
      ++questions;
      const RollStep& question = setup_.rules.steps.skip_if.value();
      launch(i, Purpose::skip_if,
             [&question, nodes = setup_.trays[i].nodes(),
              output = output_path(host + ".00.skipif.log")] {
               return run_program(command_for(question, nodes), question.timeout, output);
             });
    }
  }
}

void SiteWork::collect(std::vector<TrayMemory>& memories) {
  for (auto& [i, running] : running_) {
    if (!has_ended(running.ended)) continue;
    running.ended.get();
    TrayMemory& memory = memories[i];
    WorkResult& work = *running.result;
    if (running.purpose == Purpose::skip_if) {
      memory.is_current = work.result.error.empty();
      continue;
    }
    if (running.purpose == Purpose::check) memory.check_error = work.result.error;
    note_result(std::move(work), memory);
  }
  std::erase_if(running_, [](const auto& entry) { return !entry.second.ended.valid(); });
}

}  // namespace sharedio
