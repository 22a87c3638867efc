#include "daemon/sharediod/history_file.h"

#include <fmt/core.h>

#include "common/fabric/history_json.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"

namespace sharedio {

std::string path_for(std::string path, const std::string& node) {
  for (auto at = path.find("%n"); at != std::string::npos; at = path.find("%n", at + node.size()))
    path.replace(at, 2, node);
  return path;
}

HistoryFile open_history(const NodeConfig& config, const std::string& boot, WallTime now) {
  const std::string in_run = fmt::format("{}/history.json", run_directory);
  const std::string& named = config.settings.health.history_file;
  HistoryFile file{named.empty() ? in_run : path_for(named, config.node)};
  file.history = load_history(file.path, boot);
  const std::string& owner = file.history.node;
  if (file.history.boot != boot && !owner.empty() && lower(owner) != lower(config.node)) {
    log("{} has the history of {}, so this node keeps its own in {}. Put %n into HistoryFile",
        file.path, owner, in_run);
    file = {in_run, load_history(in_run, boot)};
  }
  file.history.boot = boot;
  if (file.history.since == WallTime{}) file.history.since = now;
  return file;
}

}  // namespace sharedio
