// One entry of the log: a claim on a tray, a boot, or a drain for a link. Whoever does the work
// sends it again as it changes, and the highest revision stands.
#pragma once

#include "common/core/slurm_facts.h"

namespace sharedio {

inline constexpr std::size_t max_jobs_per_entry = 100;

struct LoggedJob {
  JobId id = 0;
  std::string user;  // Empty if it is not known.
  bool operator==(const LoggedJob&) const = default;
};

// No text names a job, so that the controller can hide other users' jobs.
struct Entry {
  std::string id;
  std::uint32_t revision = 0;
  WallTime time{};
  WallTime ended{};
  Names nodes;  // Of one tray. It is stored under the first.
  std::string action;
  std::string user;
  std::optional<std::uint32_t> uid;  // In place of `user`, for the controller to look up.
  std::string from;                  // The controller's word on who sent it.
  std::string roll;                  // The name of the roll that it is a part of.
  std::string reason;
  std::string result;
  std::vector<LoggedJob> asked_by;
  std::vector<LoggedJob> waited_for;
  std::vector<LoggedJob> hit;

  bool operator==(const Entry&) const = default;
};

// Each once, and up to the limit.
inline void note_job(std::vector<LoggedJob>& jobs, JobId id, const std::string& user = "") {
  const auto known = std::ranges::find(jobs, id, &LoggedJob::id);
  if (known != jobs.end() && known->user.empty()) known->user = user;
  if (known == jobs.end() && jobs.size() < max_jobs_per_entry) jobs.push_back({id, user});
}

}  // namespace sharedio
