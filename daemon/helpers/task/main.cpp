// sharedio-task FOLDER: runs the task that sharediod has put there, and leaves its output and its
// end beside it. It holds the folder's lock meanwhile, and needs the daemon no more.
#include "common/os/folder.h"
#include "common/os/log.h"
#include "common/runner/task_messages.h"

namespace sharedio {
namespace {

TaskEnd run_task(const Folder& folder) try {
  const auto order = parse_json_object(folder.read(task_order_file)).get<TaskOrder>();
  return end_of(run_logged(order.command, order.limit, folder.path_of(task_output_file)));
} catch (const std::exception& error) {
  return {.error = fmt::format("could not start: {}", error.what())};
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  using namespace sharedio;
  try {
    Folder folder(argc == 2 ? argv[1] : "");
    if (!folder.has(task_order_file) || !folder.lock() || folder.has(task_output_file))
      throw std::runtime_error("this helper is not meant to be run by hand");
    folder.replace(task_end_file, json_text(run_task(folder)));
    return 0;
  } catch (const std::exception& error) {
    log_line(error.what());
    return 1;
  }
}
