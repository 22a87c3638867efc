// One reading of Slurm, sorted by tray. It takes time in proportion to the cluster's size.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/core/drain.h"
#include "common/core/tray.h"
#include "common/roll/rules.h"

namespace sharedio {

struct NodeFacts {
  const Node* node = nullptr;
  std::optional<Record> top;  // The record that is in force.
  bool rebooted = false;      // Since the roll began, or the tray's step.
  std::string unfit;          // Why it cannot be rebooted: "n002 is DOWN (bad dimm)".
  bool is_taken = false;      // That is because of another command, or of power saving.
  WallTime free_at{};         // When its own jobs must have ended.

  // Slurm forgets the boot time on UNDRAIN and RESUME, until slurmd has reported again.
  bool boot_is_unknown() const {
    return unfit.empty() && !node->powered_down && node->boot_time == WallTime{};
  }
  bool has_request() const { return top && top->cause == Cause::request; }
  bool is_back_invalid() const { return node->invalid && node->reboot_issued && rebooted; }
  // Slurm or the node's daemon has a reboot in hand.
  bool reboots() const {
    if (is_back_invalid()) return false;
    return node->reboot_requested || node->boot_awaited() ||
           (has_request() && top->stage != Stage::failed && !reboot_timed_out(*node));
  }
};

struct TrayFacts {
  Names names;                   // The host first.
  std::vector<NodeFacts> nodes;  // In the same order, less any that Slurm has lost.
  std::vector<Job> jobs;         // Each with its nodes in this tray only.
  std::vector<Reservation> others_reservations;
  const Reservation* reservation = nullptr;  // The roll's own, which other trays may share.
  std::optional<WallTime> began;             // Nothing if the tray is in no ledger.

  bool empty() const;
  bool any(const auto& test) const { return std::ranges::any_of(nodes, test); }
  // The job that may run longest, if there is one.
  const Job* last_job() const;
  // When all jobs must have ended. WallTime::max() if one has no limit.
  WallTime empty_at(WallTime now) const;
};

// The facts point into the view, which has the jobs and the reservations.
// With steps, a boot counts if it is after the tray's mark.
std::vector<TrayFacts> survey(const std::vector<Tray>& trays, const SlurmView& view,
                              const RollRules& rules, const std::vector<WallTime>& marks = {});

// The trays that other rolls have out.
std::vector<Claim> claims_of_other_rolls(const SlurmView& view, const RollRules& rules,
                                         WallTime now);

// Of the jobs of an earlier reading, those that the nodes' records do not show to have ended.
std::vector<Job> jobs_left(std::vector<Job> jobs, const SlurmView& view);

std::string roll_reservation_name(const std::string& host, const RollRules& rules);
bool is_rolls_reservation(const Reservation& reservation, const RollRules& rules);

}  // namespace sharedio
