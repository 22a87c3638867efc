// What needs a person, as sharedioctld finds it in each round of its watch. A problem counts once
// two rounds in a row have seen it, so that a restart or a reload under way is none.
#pragma once

#include "common/health/protection.h"
#include "common/health/site.h"
#include "common/watch/trouble.h"

namespace sharedio {

struct Problem {
  std::string code;
  Names nodes;  // None if it is the whole cluster's.
  std::string seen;
  std::string next;
  bool unprotects = false;
  bool is_trouble = false;  // `trouble_of` has found it.
  WallTime since{};
  bool confirmed = false;
  bool notified = false;

  bool operator==(const Problem&) const = default;
};

// By code and nodes.
using Problems = std::map<std::string, Problem>;

struct Silence {
  std::string cause;
  bool refused = false;
};

struct FleetFacts {
  const Config& config;
  const SlurmView& view;  // With every node, and the settings.
  const Site& site;
  const Briefs& briefs;  // The last of each node, even if it is silent now.
  const std::map<std::string, Silence>& silent;
  const std::set<std::string>& fresh;  // The nodes whose brief is from after `asked`.
  const std::vector<Job>& jobs;        // On the nodes of `needs_jobs`, as read after `asked`.
  WallTime asked;
  WallTime now;
};

// The nodes of which only the job table can tell whether all is well. Usually there are none.
Names needs_jobs(const FleetFacts& facts);
std::vector<Problem> find_problems(const FleetFacts& facts, const Problems& known);
Problems updated(const Problems& known, const std::vector<Problem>& found, WallTime now);

// Those that nobody has been told of, one for each code, so that a dead switch is one piece of
// news. It has the nodes and keys of all, and the words of the first.
std::vector<std::pair<Problem, Names>> news_in(const Problems& problems);

// For Prometheus.
std::string fleet_metrics(const Config& config, const Briefs& briefs,
                          const std::map<std::string, Silence>& silent, const Problems& problems);

}  // namespace sharedio
