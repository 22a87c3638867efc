// Giving nodes back: their claims end, and each node's daemon undoes its drain once its link is
// good.
#pragma once

#include <set>

#include "common/runner/tray_claims.h"

namespace sharedio {

struct GiveBack {
  Names nodes;
  ClaimFilter ends;    // A record whose claim is gone, or that has none, is judged by its cause.
  bool ended = false;  // The caller has ended its own claim on them already.
  bool untouched = false;  // Nothing has been reset, so a node with no daemon is undrained at once.
  bool booting = false;    // They have just been switched on, whatever Slurm shows.
  bool dry_run = false;
  std::optional<Duration> wait;  // For the nodes to return. It says which have not, and why.
};

struct GivenBack {
  std::set<std::string> nodes;  // Those that had something to give back.
  bool returned = true;         // All in time.
};

GivenBack give_back(GiveBack order);

}  // namespace sharedio
