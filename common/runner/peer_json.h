// The JSON form of what daemons tell each other.
#pragma once

#include "common/ipc/facts_json.h"
#include "common/protocol/steps.h"

namespace sharedio {

inline void to_json(Json& out, Phase phase) { out = name_of(phase); }
// A phase from a later release is taken for the most dangerous one.
inline void from_json(const Json& in, Phase& phase) {
  phase = Phase::resetting;
  for (int i = 0; i <= static_cast<int>(Phase::offering); ++i) {
    if (in == name_of(static_cast<Phase>(i))) phase = static_cast<Phase>(i);
  }
}

SHAREDIO_JSON(Tray, host, clients, adapter, policy)
SHAREDIO_JSON(Peer, boot, booted, phase, registered, link_up_for, busy, cancelled, began, obstacles,
              acknowledged, claims, informed, jobs, ports, tray)

}  // namespace sharedio
