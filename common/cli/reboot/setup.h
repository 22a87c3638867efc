// From what was asked for to a roll's trays and rules.
#pragma once

#include "common/controller/roll_store.h"

namespace sharedio {

struct RollSetup {
  RollSpec spec;
  std::vector<Tray> trays;
  Names members;
  RollRules rules;
  SlurmView view;  // With every node, the reservations and the settings.
};

Steps steps_of(const RollSpec& spec);

// Throws InputError for a step or a limit that cannot be.
RollSetup set_up(const RollSpec& spec, SlurmView view);

// Gives `rules` the limits of `spec`, for the trays of `setup`. Throws as above.
void set_limits(const RollSpec& spec, const RollSetup& setup, RollRules& rules);

// Each tray's memory from the store, and a blank one for a tray that it lacks.
std::vector<TrayMemory> recall_trays(const RollSetup& setup, const RollStore* store);

// The groups of the roll's own --max-per, and those of the other rolls that are being driven.
class Grouping {
 public:
  explicit Grouping(const RollSetup& setup) : setup_(setup), own_(setup.rules.groups) {}
  // The roll's own have changed.
  void rebase(const std::vector<TrayGroup>& own) { own_ = own, ledgers_.clear(); }
  void update(const SlurmView& view, RollRules& rules);

 private:
  const RollSetup& setup_;
  std::vector<TrayGroup> own_;
  Names ledgers_;  // The others', as of the last update.
};

}  // namespace sharedio
