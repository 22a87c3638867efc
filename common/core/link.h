// Whether a node has its link: which of its ports count, and for how long they have been ACTIVE.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/core/port.h"
#include "common/core/text.h"
#include "common/core/time.h"

namespace sharedio {

// Known by its GUID where it has one, since udev renames a device after it appears.
struct UsedPort {
  std::string name;
  std::string guid;
  int number = 0;

  bool operator==(const UsedPort&) const = default;
};

struct LinkRules {
  std::optional<Names> expected;  // From the configuration. Otherwise ports are learnt.
  bool required = false;          // A tray's node must have an InfiniBand port.
};

struct Link {
  std::vector<UsedPort> used;  // The InfiniBand ports that have been ACTIVE in this boot.
  bool seen = false;
  bool judged = false;  // False on a node that is not known to use any port.
  bool up = false;
  bool lost = false;  // It has been down since it was last stable.
  Uptime since{};
  std::string fault;
  std::string faulty_port;

  Uptime stable_at(Duration stable_time) const {
    return !up ? never : judged ? since + stable_time : since;
  }
  bool operator==(const Link&) const = default;
};

// `blinked` names the ports for which the kernel reported a drop, which may be over already.
void update_link(Link& link, const LinkRules& rules, const std::vector<Port>& ports,
                 const Names& blinked, Uptime now);

inline bool has_dropped(const Link& before, const Link& after) {
  return before.up && (!after.up || after.since != before.since);
}

// The word of a Comment that carries the ports across a boot: "ports:mlx5_0/1=GUID". Empty for
// none.
std::string format_used_ports(const std::vector<UsedPort>& ports);
// Counts the ports of that word as used. True if any is new.
bool expect_ports(Link& link, std::string_view word);

// How long this node waits before it writes a change of its link to Slurm, so that a dead switch
// costs the controller about 100 writes a second, whatever the cluster's size.
Duration spread_window(std::size_t cluster_size);
Duration spread_delay(std::string_view node, std::size_t cluster_size);

}  // namespace sharedio
