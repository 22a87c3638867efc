// What is wrong with a fabric: one finding for each cable, or for a switch as a whole.
#pragma once

#include "common/core/slurm_facts.h"
#include "common/sweep/cabling.h"
#include "common/sweep/readings.h"

namespace sharedio::sweep {

struct Flaw {
  Names codes;  // The first says what to do.
  std::vector<End> ends;
  std::string seen;
  std::string next;
  bool is_old = false;  // Its counters are high, but were seen not to grow.
  Names nodes;
  std::vector<JobId> jobs;

  // "leaf1 port 5 - spine2 port 1"
  std::string place() const;
};
using Flaws = std::vector<Flaw>;

// `readings` is empty for a dump, and `baseline` may be null.
Flaws examine(const Plant& plant, const Readings& readings, const Cabling* baseline);

// Its parts, each of which may name a cable that another names too.

// counter_flaws.cpp
Flaws examine_counters(const Plant& plant, const Readings& readings);
// rate_flaws.cpp
Flaws examine_rates(const Plant& plant);
// Zero if it is not known. A scan cannot tell FDR10 from QDR.
double gigabits_of(std::string_view rate);
// shape_flaws.cpp. It leaves out what the `known` flaws explain.
Flaws examine_shape(const Plant& plant, const Flaws& known);
// cabling_flaws.cpp
Flaws examine_cabling(const Plant& plant, const Cabling& baseline);

inline Flaw flaw_of(const Plant& plant, const Link& link, const char* code, std::string seen,
                    std::string next) {
  return {.codes = {code},
          .ends = {link.lower, link.upper},
          .seen = std::move(seen),
          .next = std::move(next),
          .nodes = plant.nodes_behind(link)};
}

}  // namespace sharedio::sweep
