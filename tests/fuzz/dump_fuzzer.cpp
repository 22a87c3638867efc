// Any text is either refused as a dump, or gives a file that Slurm would accept.
#include <cstdint>
#include <cstdlib>
#include <set>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/topology/check.h"
#include "common/topology/dump.h"
#include "common/topology/formats.h"
#include "common/topology/name_map.h"
#include "common/topology/site_file.h"

namespace sharedio::topology {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

// Nothing here may throw: the text is our own.
void check_output(const Graph& graph, const Roster& roster) noexcept {
  const Placement placement = place(graph, roster.members);
  const Tree tree =
      read_site_file(format_tree(make_tree(graph, roster.members, placement, {})), "");
  std::set<std::string> unadopted;
  std::size_t nodes = 0;
  for (const auto& entry : tree) {
    require(is_node_name(entry.name) && entry.nodes.empty() != entry.children.empty());
    for (const auto& child : entry.children) require(unadopted.erase(child) == 1);
    unadopted.insert(entry.name);
    nodes += entry.nodes.size();
  }
  require(nodes == roster.members.size());
  require(compare(tree, graph, roster.members, placement, true).differences.empty());
}

void fuzz(std::string_view text) {
  // A form feed starts a node name map.
  const auto cut = std::min(text.find('\f'), text.size());
  Fabric fabric = read_dump(text.substr(0, cut), "dump");
  apply_name_map(fabric, trim(text.substr(cut)), "map");
  const Graph graph = make_graph(fabric);
  check_output(graph, make_roster(fabric, graph, {}));
}

}  // namespace
}  // namespace sharedio::topology

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    sharedio::topology::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const sharedio::InputError&) {
    return 0;
  }
  return 0;
}
