#include "common/cli/reboot/task_watch.h"

#include <fmt/core.h>

#include "common/cli/registry.h"
#include "common/os/machine.h"
#include "common/partner/call.h"
#include "common/runner/task_messages.h"

namespace sharedio {
namespace {

// The node kills a task at its timeout. This much later, silence counts as its end.
constexpr Duration task_grace = 1min;
// A task that floods its output must not keep the roll from its other trays.
constexpr Duration fetch_time = 2s;

}  // namespace

const RollStep* TaskWatch::task_of(const TrayMemory& memory) const {
  if (!memory.steps.begun || memory.steps.result || !memory.claim || !memory.claim->live())
    return nullptr;
  const RollStep& step = setup_.rules.steps.list.at(memory.steps.done);
  return step.kind == RollStep::Kind::task ? &step : nullptr;
}

// Returns whether a node has more output.
bool TaskWatch::fetch(const Names& nodes) {
  const Folder outputs = store_->outputs();
  const auto request_for = [&](const std::string& node) {
    Json request = watched_.at(node).request;
    request["offset"] = outputs.size_of(watched_.at(node).file);
    return request;
  };
  bool has_more = false;
  for (const auto& [node, answer] :
       ask_each_daemon(config().settings, nodes, setup_.view, request_for, 3s)) {
    Watched& task = watched_.at(node);
    const auto report = answer.error.empty() ? answer.reply.get<TaskReport>() : TaskReport();
    if (!report.output.empty()) outputs.append(task.file, unescaped(report.output));
    has_more = has_more || report.has_more;
    if (report.has_more) continue;
    if (report.end) {
      task.end = {report.end->error, report.end->may_go_on};
    } else if (now().uptime >= task.give_up) {
      task.end = {"was cut off: " + (answer.error.empty() ? "it outlasts its timeout"
                                                          : printable(answer.error, 100)),
                  true};
    }
  }
  return has_more;
}

WorkResult TaskWatch::result_of(const std::string& node) const {
  const Folder outputs = store_->outputs();
  const Watched& task = watched_.at(node);
  const StepResult& end = task.end.value();
  const std::size_t size = outputs.size_of(task.file);
  return work_result(
      end.error.empty() ? "" : fmt::format("on {} {}", node, printable(end.error, 200)),
      end.may_go_on, outputs.path_of(task.file),
      outputs.read(task.file, size - std::min(size, log_tail)));
}

void TaskWatch::collect(std::vector<TrayMemory>& memories) {
  auto earlier = std::exchange(watched_, {});
  for (std::size_t i = 0; i < memories.size(); ++i) {
    const RollStep* step = task_of(memories[i]);
    for (const auto& node : step != nullptr ? step->nodes_in(setup_.trays[i].nodes()) : Names()) {
      Watched task{.request = {{"op", "task"},
                               {"claim", memories[i].claim.value().id},
                               {"step", memories[i].steps.starts}},
                   .file = SiteWork::output_name(node, memories[i], *step),
                   .give_up = now().uptime + step->timeout + task_grace};
      watched_[node] = std::move(earlier[node].request == task.request ? earlier[node] : task);
    }
  }
  for (const Uptime stop = now().uptime + fetch_time; now().uptime < stop;) {
    Names running;
    for (const auto& [node, task] : watched_) {
      if (!task.end) running.push_back(node);
    }
    if (running.empty() || !fetch(running)) break;
  }
  for (std::size_t i = 0; i < memories.size(); ++i) {
    const RollStep* step = task_of(memories[i]);
    if (step == nullptr) continue;
    const Names nodes = step->nodes_in(setup_.trays[i].nodes());
    if (!std::ranges::all_of(nodes, [&](auto& node) { return watched_.at(node).end.has_value(); }))
      continue;
    WorkResult worst;
    for (const auto& node : nodes) {
      WorkResult work = result_of(node);
      if (worst.result.error.empty() || (work.result.may_go_on && !worst.result.may_go_on))
        worst = std::move(work);
    }
    note_result(std::move(worst), memories[i]);
  }
}

}  // namespace sharedio
