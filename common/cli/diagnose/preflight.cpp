#include "common/cli/reboot/preflight.h"

#include <fmt/core.h>

#include <unordered_set>

#include "common/cli/diagnose/checkup.h"
#include "common/cli/registry.h"
#include "common/core/hostlist.h"

namespace sharedio {
namespace {

// With any of these, a reset may hit a node that the roll has not drained.
const Names pairing_faults{"pairing", "roles-swapped", "files-differ"};

// A tray that the file lacks shows only if both its nodes are asked. They are neighbours in Slurm.
Names to_examine(const std::unordered_set<std::string>& members, const SlurmView& view) {
  constexpr std::size_t reach = 16;
  const auto is_alone = [&](std::size_t i) {
    return !config().tray_of(view.nodes[i].name).shares_adapter();
  };
  std::vector<bool> is_wanted(view.nodes.size());
  for (std::size_t i = 0; i < view.nodes.size(); ++i) {
    if (!members.contains(view.nodes[i].name)) continue;
    is_wanted[i] = true;
    if (!is_alone(i)) continue;
    for (std::size_t k = i - std::min(i, reach); k <= i + reach && k < view.nodes.size(); ++k)
      is_wanted[k] = is_wanted[k] || is_alone(k);
  }
  Names nodes;
  for (std::size_t i = 0; i < view.nodes.size(); ++i) {
    if (is_wanted[i] && !view.nodes[i].not_responding) nodes.push_back(view.nodes[i].name);
  }
  return nodes;
}

}  // namespace

Preflight preflight(const Names& members, const SlurmView& view) {
  const std::unordered_set<std::string> own(members.begin(), members.end());
  const Names nodes = to_examine(own, view);
  if (nodes.empty()) return {};
  Preflight result;
  for (const auto& finding :
       run_checkup(
           {.nodes = {compress_hostlist(nodes)}, .proves_launches = false, .no_fabric = true})
           .findings) {
    Names hit = finding.nodes;
    std::erase_if(hit, [&](const std::string& node) { return !own.contains(node); });
    if (finding.severity == Severity::note || (hit.empty() && !finding.nodes.empty())) continue;
    const std::string list = printable(compress_hostlist(finding.nodes), 200);
    const std::string text = fmt::format("{}{}{}", list, list.empty() ? "" : ": ", finding.seen);
    if (finding.severity != Severity::fault || !contains(pairing_faults, finding.code)) {
      result.warnings.push_back(fmt::format("{}. See sharedio doctor", text));
      continue;
    }
    for (const auto& node : hit)
      result.refused[node] = fmt::format("its pairing is wrong ({}). See sharedio doctor", text);
  }
  return result;
}

}  // namespace sharedio
