// Keeping a tray at work until its reboot. A reservation from the end of its last job lets short
// jobs in and keeps long ones out. It is no lock: the reset itself always follows a drain.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/core/slurm_facts.h"

namespace sharedio {

// A backfill pass takes 0.26 s with 200 reservations, and 2 s with 5,000.
inline constexpr std::size_t max_reservations = 200;
// The drain takes over this long before the reservation starts, since a started one cannot move.
inline constexpr std::chrono::seconds drain_lead = 10s;

inline constexpr std::chrono::seconds reservation_length = 10min;

// sharedio_HOST_TAG, where the tag says whose it is.
std::string reservation_name(std::string_view host, std::string_view tag);
bool is_our_reservation(const Reservation& reservation);
// The daemon of this host has made it for a reboot, in any boot.
bool is_for_request(const Reservation& reservation, const std::string& host,
                    std::size_t tag_length);

// One of ours that holds nothing back, and only lists the nodes of a roll.
inline constexpr std::string_view ledger_prefix = "sharedio_roll-list_";
inline bool is_ledger(std::string_view name) { return name.starts_with(ledger_prefix); }

// Whether someone else's reservation would be in the way of one of ours from `start`.
bool is_spoken_for(const Names& nodes, const std::vector<Reservation>& reservations, WallTime start,
                   WallTime now);

// When the nodes will be empty, if a reservation from then is of use. It is not where a job has no
// time limit, where someone else's reservation has one of the nodes, or where they are empty or
// nearly so.
std::optional<WallTime> backfill_start(const Names& nodes, const std::vector<Job>& jobs,
                                       const std::vector<Reservation>& reservations, WallTime now);

// It ends by itself, so one that is forgotten blocks nothing for ever.
Change reserve(const std::string& name, const Names& nodes, WallTime start);

}  // namespace sharedio
