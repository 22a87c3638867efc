// A node's own entries for the log. They follow from how things stand, not from what has just
// changed, so a daemon that was killed takes them up where it left off.
#pragma once

#include "common/protocol/agent.h"
#include "common/watch/keepsake.h"

namespace sharedio {

// While the controller is away, the oldest that have ended make room.
inline constexpr std::size_t max_unsent_entries = 256;

struct Diary {
  std::string boot;
  std::vector<Entry> open;
  std::vector<Entry> unsent;
  std::uint32_t counted = 0;
  bool awaits_link = false;  // It went while we held the node for another cause.

  // The entry for this boot itself needs both the controller's word and Slurm's.
  std::optional<std::string> last_boot;  // Empty if the controller knows of none.
  std::optional<Entry> arrival;
  bool has_arrived = false;

  bool operator==(const Diary&) const = default;
};

// `hit` has the jobs whose link has just dropped.
void write_up(Diary& diary, const Agent& agent, const std::set<JobId>& hit, Now now);
void take_up(Diary& diary, const Keepsake& keepsake);
// The controller has stored these.
void strike_sent(Diary& diary, const std::vector<Entry>& sent);

}  // namespace sharedio
