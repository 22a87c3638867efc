// For lookups in a view of thousands of nodes. An index points into its view.
#pragma once

#include <unordered_map>

#include "common/core/slurm_facts.h"

namespace sharedio {

using NodeIndex = std::unordered_map<std::string_view, const Node*>;

inline NodeIndex index_nodes(const SlurmView& view) {
  NodeIndex index(view.nodes.size());
  for (const auto& node : view.nodes) index.emplace(node.name, &node);
  return index;
}

}  // namespace sharedio
