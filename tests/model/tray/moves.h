// All that can happen next.
#pragma once

#include "tests/model/tray/world.h"

namespace sharedio::model {

struct Transition {
  const char* name;
  int who = 0;           // The node, or the place of the claim.
  bool is_fair = false;  // It happens sooner or later, unlike a fault or a new job.
  State state;
  std::string fault;  // The guarantee that it breaks.
};

// Each leads to another state, or breaks a guarantee.
std::vector<Transition> moves_from(const State& state, World& world);

}  // namespace sharedio::model
