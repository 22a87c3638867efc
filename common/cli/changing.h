// What the commands that change the cluster share.
#pragma once

#include <functional>
#include <string>

#include "common/core/slurm_facts.h"

namespace sharedio {

// Of an admin's --reason, this many bytes go to Slurm.
inline constexpr std::size_t max_reason = 200;

// Makes the changes, or in a dry run prints them.
void apply_changes(const Changes& changes, bool dry_run);

// Repeats an action while slurmctld is away, until an interrupt. A refusal soon comes out.
void despite_absence(const std::function<void()>& action);

// Throws in observe mode, where no daemon would undo a drain of ours.
void require_enforce_mode();

// "job 4711 of alice on n001: running, ends by 2026-12-25T18:40:00"
std::string describe(const Job& job);

// For --force: names each job, and cancels it.
void kill_jobs(const std::vector<Job>& jobs, bool dry_run);

}  // namespace sharedio
