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

// Each tray's memory from the store, and a blank one for a tray that it lacks.
std::vector<TrayMemory> recall_trays(const RollSetup& setup, const RollStore* store);

// The groups of the roll's own --max-per, and those of the other rolls that are being driven.
class Grouping {
 public:
  explicit Grouping(const RollSetup& setup) : setup_(setup) {}
  void update(const SlurmView& view, RollRules& rules);

 private:
  const RollSetup& setup_;
  Names ledgers_;  // The others', as of the last update.
};

}  // namespace sharedio
