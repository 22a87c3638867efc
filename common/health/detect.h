// Trays as the adapters' GUIDs suggest them. Nodes on one adapter report one sys_image_guid, and
// the host's node_guid equals it.
#pragma once

#include <map>

#include "common/core/port.h"
#include "common/core/tray.h"

namespace sharedio {

using NodePorts = std::map<std::string, std::vector<Port>>;

struct DetectedTray {
  Tray tray;
  std::string guid;
  bool host_known = false;  // Otherwise the node with the lowest GUID stands as the host.
};

bool has_system_guid(const Port& port);

// In the order of their hosts.
std::vector<DetectedTray> detect_trays(const NodePorts& ports);

// Lines for sharedio.conf.
std::string format_trays(const std::vector<DetectedTray>& trays);

}  // namespace sharedio
