// A prolog's question. The daemon's own verdict is not enough, since the node may have been cut off
// from its host when the tray was sealed.
#pragma once

#include <string>

#include "daemon/sharediod/state.h"

namespace sharedio {

bool asks_for_launch(const std::string& line);
// For root. It blocks while it calls the host, and perhaps Slurm.
std::string answer_launch(SharedState& shared, const std::string& line);

}  // namespace sharedio
