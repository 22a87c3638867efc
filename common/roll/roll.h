// One round of a roll: the facts of every tray in, and for each its state and what to do.
//
//   queued -> reserved -> draining -> rebooting, working -> checking -> returning -> done
//        \_______________^                    \____________________\_> failed
//
// The state follows from Slurm's facts, and with steps from their stored progress too. So a round
// may be repeated or cut off at any point.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/seal.h"
#include "common/roll/link_check.h"
#include "common/roll/survey.h"

namespace sharedio {

enum class TrayState {
  queued,
  reserved,  // Short jobs still run.
  draining,
  rebooting,
  working,    // In a step that is neither a reboot nor a check.
  checking,   // Its work is done, and it is still drained.
  returning,  // Its daemons undo the drain.
  done,
  failed,   // It stays drained, and counts against the limits.
  skipped,  // Its work could not begin, and it is left as it was.
  cancelled,
};

const char* name_of(TrayState state);
// The roll has nothing more to do with it.
bool is_settled(TrayState state);
bool is_out(TrayState state);

// A tenth of the trays, and at least 8.
std::size_t default_max_trays(std::size_t trays);

struct StepResult {
  std::string error;       // Empty if it has succeeded.
  bool may_go_on = false;  // It was cut short, so what it had started may still run.
};

// How far a tray is in the roll's steps. It is stored before a step starts.
struct StepProgress {
  std::size_t done = 0;
  std::uint32_t starts = 0;      // Repeats included.
  bool begun = false;            // The step after those that are done.
  WallTime since{};              // When that one began, or else when the last ended.
  WallTime mark = unknown_time;  // A later boot is one that a step has asked for.
  WallTime quiet_at{};           // Until then, a reset that a step has set off may still come.
  std::optional<StepResult> result;
};

// The reason of each node that an admin has drained.
using AdminsDrains = std::map<std::string, std::string>;

// What the command remembers of a tray. Without steps, a new command can do without.
struct TrayMemory {
  TrayState state = TrayState::queued;
  std::string detail;
  std::optional<AdminsDrains> first_drains;  // As of this command's first round with it.
  bool no_backfill = false;                  // Slurm has refused the reservation.
  int refusals = 0;                          // Of our last writes, in a row.
  std::string refusal;  // Slurm has refused our drain or reboot, again and again.
  std::optional<std::string> check_error;  // The site's check has ended. Empty if it passed.
  std::optional<Claim> claim;              // As last written, which Slurm may lose.
  std::map<std::string, WallTime> asked;   // When it last asked for each node's reboot.
  WallTime out_since{};                    // When its work began.
  std::optional<bool> is_current;          // What SkipIf has said.
  StepProgress steps;
  SaveWatch seal_watch;  // Before its first step.
  std::string output;    // The file with the output of its last step or check.
  Names last_lines;      // Of that output, if it has failed.
};

struct Move {
  TrayState state = TrayState::queued;
  std::string detail;          // What it waits for, or what went wrong.
  WallTime until{};            // When that wait ends, if that is known.
  Names left_out;              // Why these clients get no reboot, though their host does.
  std::optional<Claim> claim;  // The tray's claim after these changes, if it has ever had one.
  std::optional<StepProgress> steps;         // If that has changed.
  std::optional<AdminsDrains> first_drains;  // In the first round.
  Changes changes;
  std::vector<Job> victims;  // For --force.
  Names to_reboot;
  Names to_wake;
  Names to_ask;    // Decide again, with the reports of these nodes.
  Names to_check;  // The site's check is due on these.

  // The plan, for a tray that has its work before it.
  WallTime idle_from = unknown_time;  // From then on it takes no job that outlasts its turn.
  WallTime turn = unknown_time;
  WallTime reserve_at = unknown_time;
  bool backfills = false;
  std::string barred;  // Why it gets no turn, until a person acts.
  // When it is expected back, for a tray that is out too.
  WallTime back_at = unknown_time;
};

enum class Pace {
  full,
  paused,    // Each tray whose work has not begun is given back.
  stopping,  // And no further step starts.
};

struct RollRound {
  const RollRules& rules;
  const LinkReports& links;
  WallTime now;
  Pace pace = Pace::full;
  std::vector<Claim> other_rolls;
  // What the daemons have said to the claims of `awaits_seal`. Slurm was read after that, and for a
  // tray's first step its jobs too.
  Result told;
  Uptime uptime{};
};

// Its first step waits until Slurm has saved its seal, of which a node that crashes loses its copy.
bool awaits_save(const TrayMemory& memory);
// Called with each reading, which has the settings if the tray awaits that.
void watch_save(const TrayFacts& tray, const SlurmView& view, Uptime now, TrayMemory& memory);

// Its next step starts once its daemons have stored its claim.
bool awaits_seal(const TrayMemory& memory);
// SkipIf is to be asked about it.
bool awaits_skip_if(const TrayMemory& memory, const RollRules& rules);

std::vector<Move> decide_roll(const std::vector<TrayFacts>& trays,
                              const std::vector<TrayMemory>& memories, const RollRound& round);

// Called with each tray's move, once that is to be carried out.
void remember(const Move& move, WallTime now, TrayMemory& memory);

// For a tray that has failed or was skipped. One that has failed in a step carries on with that.
void try_again(TrayMemory& memory);

// A tray that was given up may keep its last claim.
inline bool is_cut_off(TrayState state, const std::optional<Claim>& claim) {
  return state == TrayState::failed && claim && claim->is_cut_off();
}
// What the processes of the tray's step bear, where that runs on the roll's own machine.
inline std::string step_mark(const Claim& claim, const std::string& host) {
  return claim.id + "@" + host;
}
// What to do about these nodes, which have failed. `roll` is empty if it cannot be tried again.
Names advice_on_failed(Names failed, const Names& cut_off, const std::string& roll);

// Nothing is under way, and nothing more can start.
bool roll_is_over(const std::vector<Move>& moves);

}  // namespace sharedio
