// The reservations that keep a roll's trays at work until their turns. Slurm bears only so many, so
// in a large roll the trays whose turns lie close together share one, from the earliest of them.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

struct ReservationWrite {
  Changes changes;
  std::vector<std::size_t> trays;  // Those that are to be in it.
};

// One for each reservation that is not yet as the moves want it. They come after the moves' own
// changes, so that a tray is drained before it leaves its reservation.
std::vector<ReservationWrite> keep_reservations(const std::vector<TrayFacts>& trays,
                                                const std::vector<Move>& moves,
                                                const std::vector<Reservation>& reservations,
                                                const RollRules& rules, WallTime now);

}  // namespace sharedio
