// One thing that `sharedio doctor` has to say.
#pragma once

#include <string>
#include <vector>

#include "common/core/text.h"

namespace sharedio {

enum class Severity { fault, warning, note };

// How often something came together with the drops.
struct Coincidence {
  std::string with;  // heat, failover, cable, partner or together
  std::size_t count = 0;
  std::size_t of = 0;
  std::string text;
};

struct Finding {
  std::string code;
  Severity severity = Severity::warning;
  Names nodes;
  std::string seen;
  std::string cause;
  std::string next;
  std::vector<Coincidence> coincidences;  // Strongest first.
};

using Findings = std::vector<Finding>;

inline const char* name_of(Severity severity) {
  return severity == Severity::fault ? "fault" : severity == Severity::warning ? "warning" : "note";
}

}  // namespace sharedio
