#include "common/cli/diagnose/fabric_checkup.h"

#include <fmt/core.h>

#include "common/cli/fabric/formats.h"
#include "common/controller/client.h"
#include "common/core/hostlist.h"
#include "common/ipc/json.h"

namespace sharedio {
namespace {

using Leaves = std::map<std::string, std::string>;  // By node.

constexpr int sweep_timeout = 120;

bool drops_in_company(const Finding& finding) {
  return finding.code == "drops" && !finding.coincidences.empty() &&
         finding.coincidences.front().with == "together";
}

// It also knows where a node was that is off the fabric now.
Leaves leaves_from_controller(const Settings& settings, const Names& nodes) try {
  if (settings.controller.host.empty()) return {};
  return ask_controller(settings, {{"op", "leaves"}, {"nodes", compress_hostlist(nodes)}})
      .at("leaves")
      .get<Leaves>();
} catch (const std::exception&) {
  return {};  // The checkup has said that it does not answer.
}

void trace_drops(Findings& findings, const Settings& settings, Leaves leaves) {
  Names nodes;
  for (const auto& finding : findings) {
    if (drops_in_company(finding)) std::ranges::copy(finding.nodes, std::back_inserter(nodes));
  }
  if (nodes.empty()) return;
  leaves.merge(leaves_from_controller(settings, nodes));
  std::map<std::string, std::vector<Finding*>> by_leaf;
  for (auto& finding : findings) {
    if (!drops_in_company(finding)) continue;
    const auto known =
        std::ranges::find_if(finding.nodes, [&](auto& node) { return leaves.contains(node); });
    if (known != finding.nodes.end()) by_leaf[leaves.at(*known)].push_back(&finding);
  }
  for (const auto& [leaf, together] : by_leaf) {
    for (Finding* finding : together.size() > 1 ? together : std::vector<Finding*>()) {
      finding->cause = fmt::format("the switch {}, on which {} trays have dropped together", leaf,
                                   together.size());
      finding->next = fmt::format("read the log of {}, and check its power", leaf);
    }
  }
}

void add_flaws(Checkup& checkup, const sweep::Inspection& found, const Names& nodes) {
  const std::set<std::string> wanted(nodes.begin(), nodes.end());
  for (const auto& flaw : found.flaws) {
    if (!wanted.empty() && !flaw.nodes.empty() &&
        std::ranges::none_of(flaw.nodes, [&](auto& node) { return wanted.contains(node); }))
      continue;
    checkup.findings.push_back(
        {.code = "cable-" + flaw.codes.front(),
         .nodes = flaw.nodes,
         .seen = fmt::format("{}: {}{}", flaw.place(), flaw.seen,
                             flaw.jobs.empty() ? "" : "; crossed by job " + sweep::job_list(flaw)),
         .cause = "a cable or a switch of the fabric",
         .next = flaw.next + "; see sharedio fabric"});
  }
  for (const auto& gap : found.gaps) checkup.skipped.push_back("a part of the fabric: " + gap);
}

}  // namespace

void examine_fabric(Checkup& checkup, const Config& config, const Names& nodes, bool asks_slurm) {
  Leaves leaves;
  try {
    const auto found =
        sweep::inspect_fabric({.timeout = sweep_timeout, .asks_slurm = asks_slurm}, config);
    add_flaws(checkup, found, nodes);
    checkup.fabric = sweep::format_text(found);
    checkup.cabling = sweep::format_cabling(found.plant.links);
    leaves = found.plant.leaves();
  } catch (const std::exception&) {
    checkup.skipped.emplace_back(
        "the fabric: no scan from here. That takes root on a host; sharedio fabric says more");
  }
  trace_drops(checkup.findings, config.settings, std::move(leaves));
}

}  // namespace sharedio
