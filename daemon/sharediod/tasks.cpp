#include "daemon/sharediod/tasks.h"

#include <algorithm>

#include "common/ipc/socket.h"
#include "common/os/folder.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/protocol/task.h"
#include "common/runner/task_messages.h"
#include "common/server/apart.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr Duration helper_patience = 30s;

// The file may have been changed with no SIGHUP since.
NodeConfig fresh_config(SharedState& shared) {
  return shared.change([](State& state) {
    reload(state, std::string(state.config.node));
    return state.config;
  });
}

// The roll has fetched them, and they take the node's memory.
void drop_old_outputs() {
  const Folder all(tasks_path);
  for (const auto& name : all.names()) {
    const Folder old(all.path_of(name));
    if (old.has(task_end_file)) old.replace(task_output_file, "");
  }
}

// `cancel --force` leaves a task running, and two flashes of one adapter must not overlap.
bool runs_a_task() {
  const Folder all(tasks_path);
  return std::ranges::any_of(all.names(),
                             [&](auto& name) { return Folder(all.path_of(name)).is_locked(); });
}

void launch_task(const Folder& folder, const std::string& name, const TaskOrder& order) {
  drop_old_outputs();
  folder.create();
  folder.replace(task_order_file, json_text(order));
  start_apart("sharedio-task-" + name,
              {installed_path("libexec/sharedio/sharedio-task"), folder.path_of("")});
  const Uptime give_up = now().uptime + helper_patience;
  while (!folder.has(task_output_file) && !folder.has(task_end_file) && now().uptime < give_up)
    sleep_for(10ms);
}

// Returns its end, if it cannot begin. Throws if it may yet.
std::optional<TaskEnd> begin_task(SharedState& shared, const Folder& folder, const std::string& id,
                                  std::uint32_t step) {
  const NodeConfig config = fresh_config(shared);
  const std::string& host = config.tray.adapter_host(config.node);
  const SlurmView view = read_slurm({.nodes = {host}});
  const Claim* claim =
      view.find(host) != nullptr ? find_claim(view.find(host)->claims, id) : nullptr;
  const Permit permit = task_permit(claim, step, config.node, boot_tag(boot_id()));
  if (permit == Permit::none) throw std::runtime_error("Slurm shows no such task for this node");
  if (permit == Permit::lapsed) return TaskEnd{"was cut off: the node has rebooted"};
  if (config.settings.mode == Mode::observe) return TaskEnd{"did not start: Mode=observe"};
  const auto task = config.settings.tasks.find(lower(claim->task));
  if (task == config.settings.tasks.end())
    return TaskEnd{"did not start: the node's sharedio.conf has no such task"};
  if (runs_a_task()) return TaskEnd{"did not start: an earlier task still runs there", true};
  log("starting the task {}: {}", task->first, join(task->second, " "));
  try {
    launch_task(folder, fmt::format("{}-{}", id, step), {task->second, claim->limit});
    return std::nullopt;
  } catch (const std::exception& error) {
    return TaskEnd{fmt::format("could not start: {}", error.what()), true};
  }
}

std::optional<TaskEnd> end_in(const Folder& folder) {
  if (folder.is_locked()) return std::nullopt;
  if (!folder.has(task_end_file)) return TaskEnd{"was cut off: its helper has been killed", true};
  return parse_json_object(folder.read(task_end_file)).get<TaskEnd>();
}

}  // namespace

Json follow_task(SharedState& shared, const Json& request) {
  static std::mutex starting;
  const std::unique_lock lock(starting, std::try_to_lock);
  if (!lock) throw std::runtime_error("it is still answering the last call");
  const auto id = request.at("claim").get<std::string>();
  const auto step = request.at("step").get<std::uint32_t>();
  const Folder folder(Folder(tasks_path).path_of(fmt::format("{:08x}-{}", stable_hash(id), step)));
  TaskReport report;
  if (!folder.has(task_order_file)) report.end = begin_task(shared, folder, id, step);
  if (!report.end) report.end = end_in(folder);
  const auto offset = request.at("offset").get<std::size_t>();
  const std::string piece = folder.read(task_output_file, offset, task_output_piece);
  report.output = escaped(piece);
  report.has_more = piece.size() == task_output_piece;
  return report;
}

Json list_tasks(SharedState& shared, const Json&) {
  Json faults = Json::object();
  for (const auto& [name, command] : fresh_config(shared).settings.tasks)
    faults[name] = why_not_runnable(command.front());
  return {{"tasks", std::move(faults)}, {"running", runs_a_task()}};
}

}  // namespace sharedio
