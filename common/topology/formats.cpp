#include "common/topology/formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "common/core/error.h"
#include "common/core/hostlist.h"

// Names hold only letters, digits, '-', '_' and '.', so no format needs to escape them.
namespace sharedio::topology {
namespace {

constexpr std::string_view heading = "# Written by sharedio topology.\n";
constexpr std::size_t max_blocks_in_a_block = 1U << 15U;  // Slurm's limit.

// Breaks a host list into lines of a label, each ending in a comma.
std::string wrap_label(std::string_view list) {
  constexpr std::size_t width = 30;
  std::string label;
  std::size_t column = 0;
  for (const char c : list) {
    label += c;
    if (++column < width || c != ',') continue;
    label += "\\n";
    column = 0;
  }
  return label;
}

}  // namespace

std::size_t smallest_leaf(const Tree& tree) {
  std::size_t smallest = max_nodes;
  for (const auto& entry : tree) {
    if (!entry.nodes.empty()) smallest = std::min(smallest, entry.nodes.size());
  }
  return smallest;
}

BlockSizes parse_block_sizes(std::string_view list) {
  BlockSizes sizes;
  for (const auto word : split(list, ',')) {
    const auto size = parse_number<std::size_t>(trim(word)).value_or(0);
    const bool follows = sizes.empty() || (size > sizes.back() && size % sizes.back() == 0 &&
                                           std::has_single_bit(size / sizes.back()) &&
                                           size / sizes.front() <= max_blocks_in_a_block);
    if (size == 0 || size > max_nodes || !follows) {
      throw InputError(fmt::format(
          "broken block sizes '{}': each is a number of nodes, and the one before it times a "
          "power of two",
          printable(list, 60)));
    }
    sizes.push_back(size);
  }
  return sizes;
}

std::string format_tree(const Tree& tree) {
  std::string text(heading);
  for (const auto& entry : tree) {
    if (entry.stands_for.size() > 1) {
      text += fmt::format("# {} stands for {}\n", entry.name, compress_hostlist(entry.stands_for));
    }
    text += entry.nodes.empty() ? fmt::format("SwitchName={} Switches={}\n", entry.name,
                                              compress_hostlist(entry.children))
                                : fmt::format("SwitchName={} Nodes={}\n", entry.name,
                                              compress_hostlist(entry.nodes));
  }
  return text;
}

std::string format_blocks(const Tree& tree, BlockSizes sizes) {
  std::string text(heading);
  for (const auto& entry : tree) {
    if (entry.nodes.empty()) continue;
    text += fmt::format("BlockName={} Nodes={}\n", entry.name, compress_hostlist(entry.nodes));
  }
  if (sizes.empty()) sizes.push_back(smallest_leaf(tree));
  Names numbers;
  for (const auto size : sizes) numbers.push_back(std::to_string(size));
  return text + fmt::format("BlockSizes={}\n", join(numbers, ","));
}

std::string format_yaml(const Tree& tree) {
  std::string text(heading);
  text += "---\n- topology: fabric\n  cluster_default: true\n  tree:\n    switches:\n";
  for (const auto& entry : tree) {
    const bool leaf = !entry.nodes.empty();
    // Quoted, or YAML would read a name such as 10 or "no" as a number or a truth value.
    text += fmt::format("      - switch: \"{}\"\n        {}: \"{}\"\n", entry.name,
                        leaf ? "nodes" : "children",
                        compress_hostlist(leaf ? entry.nodes : entry.children));
  }
  return text;
}

std::string format_dot(const Tree& tree) {
  std::string text = "digraph topology {\n  rankdir=LR;\n  node [shape=box];\n  edge [dir=none];\n";
  for (const auto& entry : tree) {
    const bool leaf = !entry.nodes.empty();
    const auto detail = wrap_label(compress_hostlist(leaf ? entry.nodes : entry.stands_for));
    const auto* const style = entry.name.starts_with(alone_prefix) ? "dashed"
                              : leaf                               ? "solid"
                                                                   : "rounded";
    text += fmt::format("  \"{0}\" [label=\"{0}{1}{2}\", style={3}];\n", entry.name,
                        detail.empty() ? "" : "\\n", detail, style);
    for (const auto& child : entry.children) {
      text += fmt::format("  \"{}\" -> \"{}\";\n", entry.name, child);
    }
  }
  return text + "}\n";
}

}  // namespace sharedio::topology
