// Keeps a roll's ledger in Slurm. A crash of slurmctld may lose a change to it. A lost start would
// pass for a cancel, and a lost end would have the next roll take its trays for done.
#pragma once

#include "common/roll/rules.h"

namespace sharedio {

class RollList {
 public:
  explicit RollList(const RollRules& rules) : rules_(rules) {}

  void enrol_nodes(const Names& nodes, const SlurmView& view);
  // The next reading needs the settings.
  bool is_unsaved() const { return !unsaved_.empty(); }
  // False if it had to be written again, so that the reading is out of date.
  bool stands(const SlurmSettings& settings, WallTime read_at);

  // Shows others that a command drives the roll, or no longer does.
  void show_driven(const SlurmView& view, bool is_driven) const;
  // Returns once Slurm has saved that.
  void close(const Names& nodes, const SlurmView& view);

 private:
  void write(const Changes& changes);

  const RollRules& rules_;
  Changes unsaved_;
  WallTime written_{};
};

}  // namespace sharedio
