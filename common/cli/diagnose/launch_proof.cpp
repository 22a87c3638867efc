#include "common/cli/diagnose/launch_proof.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/cli/gather.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/parallel.h"
#include "common/os/subprocess.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr Duration job_deadline = 90s;

using Unproven = std::map<std::string, WallTime>;  // When each node's daemon started.

// The job table is costly, so it is read only if one of these nodes is at work.
std::set<std::string> with_unchecked_jobs(const Unproven& nodes, const SlurmView& view,
                                          WallTime asked) {
  Names busy;
  for (const auto& node : view.nodes) {
    if (node.allocated && nodes.contains(node.name)) busy.push_back(node.name);
  }
  if (busy.empty()) return {};
  return with_jobs_since(nodes, read_slurm({.nodes = busy, .jobs = true}).jobs.value(), asked);
}

// Returns the nodes on which it has run.
Names try_jobs(const Names& nodes, const SlurmView& view, Names& skipped) {
  std::map<std::string, Names> partitions;
  for (const auto& [partition, list] : view.settings.value().partitions) {
    for (const auto& node : list.empty() ? Names() : expand_hostlist(list))
      partitions[node].push_back(partition);
  }
  for (const auto& node : nodes) partitions[node];
  const std::string srun = slurm_command("srun");
  std::vector<Outcome> outcomes(nodes.size());
  in_parallel(nodes.size(), [&](std::size_t i) {
    outcomes[i] =
        run({srun, "--nodelist=" + nodes[i], "--partition=" + join(partitions.at(nodes[i]), ","),
             "--immediate=20", "--time=1", "--job-name=sharedio-doctor", "--chdir=/", "/bin/true"},
            job_deadline);
  });
  Names tried;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (outcomes[i].ok()) {
      tried.push_back(nodes[i]);
    } else {
      skipped.push_back(fmt::format("a job on {}: srun {}", nodes[i], outcomes[i].describe()));
    }
  }
  return tried;
}

}  // namespace

void prove_launch_check(Checkup& checkup, const Config& config, const SlurmView& view,
                        WallTime asked, bool tries_jobs) {
  const NodeIndex nodes = index_nodes(view);
  std::map<std::string, const History*> open;
  for (const auto& history : checkup.nodes) {
    if (history.started != WallTime{} && nodes.contains(history.node))
      open[history.node] = &history;
  }
  std::set<std::string> unchecked;
  if (tries_jobs) {
    Names all;
    for (const auto& entry : open) all.push_back(entry.first);
    for (const auto& after : ask_nodes(config, try_jobs(all, view, checkup.skipped), view).nodes) {
      const auto before = open.extract(after.node);
      if (before && after.launch_checks > before.mapped()->launch_checks) {
        checkup.launch_checked.push_back(after.node);
      } else {
        unchecked.insert(after.node);
      }
    }
  }
  Unproven unproven;
  for (const auto& [node, history] : open) {
    if (history->launch_checks > 0) {
      checkup.launch_checked.push_back(node);
    } else {
      unproven[node] = history->started;
    }
  }
  // Otherwise an allocation with no step has no prolog.
  if (contains(lower(value_of(checkup.site.value().keys, "PrologFlags")), "alloc"))
    unchecked.merge(with_unchecked_jobs(unproven, view, asked));
  Names unknown;
  for (const auto& entry : unproven) {
    if (!unchecked.contains(entry.first)) unknown.push_back(entry.first);
  }
  if (!unknown.empty()) {
    checkup.skipped.push_back(
        fmt::format("the launch check on {}, where no prolog has asked sharediod since it started. "
                    "To try a job, add --try-job",
                    compress_hostlist(unknown)));
  }
  // The site's own Prolog does call ours.
  if (unknown.empty() && unchecked.empty() && !checkup.launch_checked.empty()) {
    std::erase_if(checkup.findings, [](const Finding& finding) {
      return finding.code == "run-in-job" && finding.severity == Severity::note;
    });
  }
  if (!unchecked.empty())
    checkup.findings.push_back(launch_unchecked({unchecked.begin(), unchecked.end()}));
}

}  // namespace sharedio
