// Makes a round's changes in Slurm, and notes what that refuses.
#pragma once

#include <set>

#include "common/cli/reboot/progress.h"
#include "common/roll/reservations.h"

namespace sharedio {

class RollWriter {
 public:
  RollWriter(const std::vector<Tray>& trays, std::vector<TrayMemory>& memories, Progress& progress)
      : trays_(trays), memories_(memories), progress_(progress) {}

  // Tray by tray, so that what Slurm refuses for one holds up no other. True if it took any.
  bool write(std::vector<Move>& moves, const SlurmView& addresses);
  void write(const std::vector<ReservationWrite>& reservations);

 private:
  void add_kills(Move& move);
  void absorb(std::size_t tray, const Move& move, const std::string& error);

  const std::vector<Tray>& trays_;
  std::vector<TrayMemory>& memories_;
  Progress& progress_;
  std::set<JobId> killed_;
  std::map<std::string, int> refused_reservations_;  // In a row, by name.
};

}  // namespace sharedio
