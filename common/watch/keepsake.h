// What a node leaves with sharedioctld for its next boot, since it may have no disk.
#pragma once

#include "common/health/history.h"
#include "common/watch/entry.h"

namespace sharedio {

struct Keepsake {
  std::string boot;
  std::string ports;  // Those in use, as `format_used_ports` gives them.
  std::string fault;
  std::string faulty_port;
  bool drains = false;
  WallTime cleared{};
  WallTime repaired{};
  std::string took_link;
  std::vector<Entry> open;

  bool operator==(const Keepsake&) const = default;
};

// The controller's answer to a daemon that starts.
struct Recall {
  Keepsake keepsake;         // With no boot if it has never heard of the node.
  std::vector<Event> drops;  // Those that still count towards FlapLimit.
  WallTime repaired{};       // The last `sharedio clear`, which the node may have missed.
};

// The verdict of an earlier boot holds until this boot has been quiet for long enough.
void carry_over(History& history, const Recall& recall, WallTime now);

}  // namespace sharedio
