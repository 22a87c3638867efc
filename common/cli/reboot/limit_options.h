// A roll's limits on the command line, for `reboot` and `roll set`.
#pragma once

#include "common/arguments/command.h"
#include "common/controller/roll_store.h"

namespace sharedio {

struct LimitOptions {
  std::string max_trays;
  std::string canaries;
  std::string max_failed;
  Names shares;
  std::string window;
  std::string deadline;

  void add_to(Command& command);
  // Sets those that were given. Throws InputError.
  void apply(RollSpec& spec) const;
  bool operator==(const LimitOptions&) const = default;
};

}  // namespace sharedio
