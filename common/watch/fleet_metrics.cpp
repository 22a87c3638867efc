#include <unordered_set>

#include "common/health/metrics_page.h"
#include "common/watch/problems.h"

namespace sharedio {
namespace {

void add_protection(Page& page, const Config& config, const Problems& problems) {
  constexpr const char* help = "Whether a reboot of the tray's host would spare its clients' jobs.";
  bool is_everywhere = false;
  std::unordered_set<std::string> exposed;
  std::set<std::string> unlisted;
  for (const auto& [key, problem] : problems) {
    if (!problem.confirmed || !problem.unprotects) continue;
    is_everywhere = is_everywhere || problem.nodes.empty();
    for (const auto& node : problem.nodes) {
      const Tray tray = config.tray_of(node);
      exposed.insert(lower(tray.host));
      if (!tray.shares_adapter() && node == problem.nodes.front()) unlisted.insert(node);
    }
  }
  for (const auto& tray : config.trays) {
    if (!tray.shares_adapter()) continue;
    page.add("protected", help, label("tray", tray.host),
             !is_everywhere && !exposed.contains(lower(tray.host)));
  }
  for (const auto& node : unlisted) page.add("protected", help, label("tray", node), 0);
}

}  // namespace

std::string fleet_metrics(const Config& config, const Briefs& briefs,
                          const std::map<std::string, Silence>& silent, const Problems& problems) {
  Page page;
  add_protection(page, config, problems);
  for (const auto& [key, problem] : problems) {
    if (!problem.confirmed) continue;
    page.add("problem", "Something that needs a person.",
             label("code", problem.code) + "," + label("nodes", join(problem.nodes, ",")), 1);
  }
  constexpr const char* answers = "Whether the node's daemon answers sharedioctld.";
  for (const auto& entry : silent) page.add("node_answers", answers, label("node", entry.first), 0);
  for (const auto& [name, brief] : briefs) {
    if (silent.contains(name)) continue;
    const std::string node = label("node", name);
    page.add("node_answers", answers, node, 1);
    page.add("node_link_up", "Whether every port that the node uses is ACTIVE.", node,
             brief.link_up);
    page.add("node_link_unfit", "Whether a link flaps or errs past its threshold.", node,
             brief.unfit);
    page.add("node_drops_total", "Drops that were not planned, in this boot.", node, brief.drops);
  }
  return page.text();
}

}  // namespace sharedio
