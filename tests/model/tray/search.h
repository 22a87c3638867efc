// Visits every state that can be reached from the first.
#pragma once

#include "tests/model/tray/judge.h"
#include "tests/model/tray/world.h"

namespace sharedio::model {

struct Findings {
  std::size_t states = 0;
  std::size_t at_rest = 0;
  std::array<std::size_t, race_names.size()> excused{};  // Of those at rest.
  std::string fault;  // The shortest way to one, and then what it is. Empty if there is none.
};

Findings search(World& world, const State& first);

}  // namespace sharedio::model
