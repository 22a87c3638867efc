// A daemon with no threads, sockets or files, for requests to be put to.
#pragma once

#include "common/os/machine.h"
#include "common/runner/perform.h"
#include "daemon/sharediod/state.h"

namespace sharedio {

// In the tray of the host n2 and the client n1. The file of its configuration cannot be read.
inline State daemon_state(const std::string& node) {
  const NodeConfig config{.node = node, .tray = {.host = "n2", .clients = {"n1"}}};
  State state{.config = config, .agent = Agent(rules_for(config), {.boot = "boot"})};
  state.agent.on_ports(
      {{.device = "mlx5_0", .number = 1, .link_layer = "InfiniBand", .state = "ACTIVE"}}, {},
      now());
  return state;
}

inline Memory memory_of(const SharedState& shared) {
  return shared.read([](const State& state) { return state.agent.memory(); });
}

}  // namespace sharedio
