// What `sharedio topology` says beside the file: for people on standard error, or as JSON.
#pragma once

#include "common/topology/check.h"

namespace sharedio::topology {

// The fabric and the nodes on it, before any tree is made of them.
struct Survey {
  Names gaps;
  Names contradictions;
  Names kept;  // By --keep.
  Graph graph;
  Roster roster;
  Placement placement;

  // Nodes that are not on the fabric, and not declared Ethernet-only.
  Names absent() const;
  bool is_sure() const { return gaps.empty() && contradictions.empty(); }
};

void log_left_out(const Survey& survey);
void log_absent(const Survey& survey);

void print_tree_json(const Survey& survey, const Tree& tree);
void print_comparison_json(const Survey& survey, const Comparison& comparison);
void print_comparison(const Survey& survey, const Comparison& comparison, const std::string& file);

}  // namespace sharedio::topology
