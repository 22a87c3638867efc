// Why a tray is not at work, by Slurm's records of its nodes, and whether that needs a person.
#pragma once

#include <map>

#include "common/core/node_index.h"
#include "common/core/tray.h"

namespace sharedio {

// The later, the more it matters.
enum class TroubleKind {
  waits,  // It ends by itself.
  other,  // Somebody else has taken a node out.
  link,
  held,  // For a repair, or switched off.
  stuck,
  failed,
};

struct Trouble {
  TroubleKind kind = TroubleKind::waits;
  std::string what;
  std::string next;  // What to run. Empty while it waits.
  WallTime until{};  // When the wait must have ended, if that is known.
};

struct TroubleFacts {
  const NodeIndex& nodes;
  // Of the nodes asked about. Without them, only an allocated node counts as busy.
  const std::map<std::string, std::vector<Job>>& jobs;
  std::chrono::seconds resume_timeout;
  std::chrono::seconds patience;  // For whatever should come at once.
  WallTime now;
};

inline std::string advice_on_invalid(bool reboot_issued) {
  const std::string advice =
      "see what it lacks in slurmctld's log, mend that, and restart its slurmd";
  return reboot_issued ? advice +
                             " once it no longer shows REBOOT_ISSUED. Until ResumeTimeout, Slurm "
                             "ignores that slurmd and any new reboot"
                       : advice;
}

std::optional<Trouble> trouble_of(const Tray& tray, const TroubleFacts& facts);
const char* name_of(TroubleKind kind);

std::map<std::string, std::vector<Job>> jobs_by_node(const std::vector<Job>& jobs);

}  // namespace sharedio
