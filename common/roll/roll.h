// One round of a roll: the facts of every tray in, and for each its state and what to do.
//
//   queued -> reserved -> draining -> rebooting -> checking -> returning -> done
//        \_______________^                    \___________\_> failed
//
// The state follows from Slurm's facts, so a round may be repeated or cut off at any point.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/roll/survey.h"

namespace sharedio {

enum class TrayState {
  queued,
  reserved,  // Short jobs still run.
  draining,
  rebooting,
  checking,   // It has booted, and is still drained.
  returning,  // Its daemons undo the drain.
  done,
  failed,   // It stays drained, and counts against the limit.
  skipped,  // It could not be rebooted, and is left as it was.
  cancelled,
};

const char* name_of(TrayState state);

struct RollRules {
  std::string id;  // Of this command's claims.
  std::size_t max_trays = 1;
  NextState next = NextState::none;
  std::string reason;
  bool force = false;
  bool backfill = true;
  bool has_check = false;
  std::chrono::seconds lease = 120s;
  std::chrono::seconds resume_timeout = 60s;
  std::chrono::seconds outage_time = 300s;  // How long a reboot is expected to take.
  std::chrono::seconds link_wait_time = 120s;
};

// A tenth of the trays, and at least 8.
std::size_t default_max_trays(std::size_t trays);

// What a node's daemon said in this round.
struct LinkReport {
  std::optional<std::chrono::seconds> silent_for;
  std::string fault;    // Why the node may take no jobs, or why there is no answer.
  double gigabits = 0;  // Of all its ACTIVE InfiniBand ports together.
};
using LinkReports = std::map<std::string, LinkReport>;

// What the command remembers of a tray. A new command does without.
struct TrayMemory {
  TrayState state = TrayState::queued;
  std::string detail;
  bool no_backfill = false;  // Slurm has refused the reservation.
  int refusals = 0;          // Of our last writes, in a row.
  std::string refusal;       // Slurm has refused our drain or reboot, again and again.
  std::optional<std::string> check_error;  // The site's check has ended. Empty if it passed.
  std::optional<Claim> claim;              // As last written, which Slurm may lose.
  std::map<std::string, WallTime> asked;   // When it last asked for each node's reboot.
};

struct Move {
  TrayState state = TrayState::queued;
  std::string detail;          // What it waits for, or what went wrong.
  WallTime until{};            // When that wait ends, if that is known.
  Names left_out;              // Why these clients get no reboot, though their host does.
  std::optional<Claim> claim;  // The tray's claim after these changes, if it has ever had one.
  Changes changes;
  std::vector<Job> victims;  // For --force.
  Names to_reboot;
  Names to_ask;    // Decide again, with the reports of these nodes.
  Names to_check;  // The site's check is due on these.
};

struct RollRound {
  const RollRules& rules;
  const LinkReports& links;
  WallTime now;
  std::size_t other_reservations = 0;  // Those of ours that are for other trays or requests.
  bool stopping = false;               // Give back each tray that has not begun to reboot.
};

std::vector<Move> decide_roll(const std::vector<TrayFacts>& trays,
                              const std::vector<TrayMemory>& memories, const RollRound& round);

// Called with each tray's move, once that is to be carried out.
void remember(const Move& move, WallTime now, TrayMemory& memory);

// Nothing is under way, and nothing more can start.
bool roll_is_over(const std::vector<Move>& moves, const RollRules& rules);

}  // namespace sharedio
