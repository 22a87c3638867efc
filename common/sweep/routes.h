// Which cables lie between two nodes, by the switches' forwarding tables.
#pragma once

#include <set>

#include "common/sweep/examine.h"

namespace sharedio::sweep {

inline constexpr unsigned lids_per_block = 64;

// For each of Fabric::switches, the port for each LID. Zero where it is not known.
using Tables = std::vector<std::vector<std::uint8_t>>;

class Router {
 public:
  Router(const Plant& plant, const Readings& readings, const Tables& tables);

  // The links that any adapter of `from` uses to reach any of `to`. Each is a place in the plant's.
  std::set<std::size_t> links_between(const Names& from, const Names& to) const;

 private:
  struct Hop {
    std::size_t link = SIZE_MAX;
    std::size_t chip = SIZE_MAX;  // At its other end, unless that is an adapter.
  };

  const Plant& plant_;
  const Readings& readings_;
  const Tables& tables_;
  std::vector<std::vector<Hop>> hops_;  // By chip, and by port.
};

// The blocks of a table that have these nodes.
std::set<unsigned> blocks_of(const Names& nodes, const Plant& plant, const Readings& readings);

// Whether the tables are needed to tell whom it hurts.
bool needs_routes(const Flaw& flaw, const Plant& plant);

// Gives each flaw the jobs of several nodes whose traffic crosses its cable. Without a cable or
// without tables, those are the jobs that have nodes both behind it and elsewhere.
void add_jobs(Flaws& flaws, const std::vector<Job>& jobs, const Plant& plant,
              const Readings& readings, const Tables& tables);

}  // namespace sharedio::sweep
