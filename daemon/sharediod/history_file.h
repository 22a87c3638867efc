// Where a node keeps its history. Storage may be shared, and no node takes another's for its own.
#pragma once

#include "common/core/site_config.h"
#include "common/health/history.h"

namespace sharedio {

// With the node's name for each %n.
std::string path_for(std::string path, const std::string& node);

struct HistoryFile {
  std::string path;
  History history;
};

// If HistoryFile is another node's, it is left alone, and the one in /run serves.
HistoryFile open_history(const NodeConfig& config, const std::string& boot, WallTime now);

}  // namespace sharedio
