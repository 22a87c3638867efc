#include "common/cli/selection.h"

#include <unordered_set>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/slurm/slurm.h"

namespace sharedio {

Names select_nodes(const Names& words, const SlurmView& view) {
  const NodeIndex index = index_nodes(view);
  const auto& partitions = view.settings.value().partitions;
  Names nodes;
  Names unknown;
  std::unordered_set<std::string> seen;
  const auto add = [&](const std::string& name) {
    if (seen.insert(name).second) nodes.push_back(name);
  };
  for (const auto& word : words) {
    for (const auto& name : expand_hostlist(word)) {
      const auto partition = partitions.find(name);
      if (index.contains(name)) {
        add(name);
      } else if (partition != partitions.end() && name != "ALL") {
        if (partition->second.empty()) continue;
        for (const auto& member : expand_hostlist(partition->second)) add(member);
      } else if (lower(name) == "all") {
        for (const auto& node : view.nodes) add(node.name);
      } else {
        unknown.push_back(name);
      }
    }
  }
  if (!unknown.empty()) {
    throw InputError("Slurm has no node or partition " +
                     printable(compress_hostlist(unknown), 200));
  }
  return nodes;
}

Names select_nodes(const Names& words) {
  for (const auto& word : words) expand_hostlist(word);
  return select_nodes(words, read_slurm({.all_nodes = true, .settings = true}));
}

}  // namespace sharedio
