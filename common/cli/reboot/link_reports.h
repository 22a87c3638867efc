// Asking the nodes' daemons about their links.
#pragma once

#include "common/core/slurm_facts.h"
#include "common/roll/link_check.h"

namespace sharedio {

class LinkAsker {
 public:
  // A silence counts from the first of the calls in a row that have met it.
  LinkReports ask(const Names& nodes, const SlurmView& addresses);

 private:
  std::map<std::string, WallTime> silent_since_;
};

}  // namespace sharedio
