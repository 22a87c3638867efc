// What a device's description says. It is free text that anyone with root on a node can set.
#pragma once

#include <string>
#include <string_view>

#include "common/topology/fabric.h"

namespace sharedio::topology {

struct Description {
  enum class Kind {
    host,              // node190 HCA-1
    aggregation_node,  // The part of a switch that does SHARP's sums.
    unnamed,           // Still the firmware's text, or set before the host had a name.
  };
  Kind kind = Kind::unnamed;
  std::string_view host;   // The first word.
  std::string_view label;  // The rest: which of the host's adapters it is.
};

Description read_description(std::string_view adapter);

// Whether a switch describes itself as a part of an adapter.
bool describes_virtual_switch(std::string_view description);

// A name that Slurm accepts, short enough to take a GUID after it. Empty if the description is
// the firmware's own.
std::string switch_name(std::string_view description);

}  // namespace sharedio::topology
