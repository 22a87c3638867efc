// What the doctor has to say before a roll.
#pragma once

#include <map>

#include "common/core/slurm_facts.h"

namespace sharedio {

struct Preflight {
  std::map<std::string, std::string> refused;  // Why, for each node whose pairing is wrong.
  Names warnings;
};

// `view` has every node.
Preflight preflight(const Names& members, const SlurmView& view);

}  // namespace sharedio
