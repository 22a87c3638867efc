#include "common/health/protection.h"

#include <fmt/core.h>

namespace sharedio {
namespace {

// From a job's allocation to its prolog.
constexpr std::chrono::seconds launch_lag = 10s;

constexpr const char* old_file = "one file is out of date, or the daemon has not been reloaded";
constexpr const char* same_file =
    "give every node the same sharedio.conf, and run systemctl reload sharediod there";

// It names no node, so that nodes which differ alike make one finding.
std::string difference(const Tray& theirs, const Tray& ours, const std::string& node) {
  const auto role = [&](const Tray& tray) {
    return std::string_view(!tray.shares_adapter()            ? "gives it no shared adapter"
                            : lower(tray.host) == lower(node) ? "makes it a host"
                                                              : "makes it a client");
  };
  return role(theirs) == role(ours)
             ? "the daemon's sharedio.conf gives it other partners than this machine's"
             : fmt::format("the daemon's sharedio.conf {}, and this machine's {}", role(theirs),
                           role(ours));
}

}  // namespace

Findings examine_protection(const Config& config, const Briefs& briefs) {
  Findings findings;
  for (const auto& [node, brief] : briefs) {
    const Tray tray = config.tray_of(node);
    if (trays_differ(brief.tray, tray)) {
      findings.push_back({"files-differ",
                          Severity::fault,
                          {node},
                          difference(brief.tray, tray, node),
                          old_file,
                          same_file});
    } else if (tray.shares_adapter() && brief.observes != (config.settings.mode == Mode::observe)) {
      findings.push_back(
          {"files-differ",
           Severity::fault,
           {node},
           fmt::format("the daemon runs with Mode={}, unlike this machine's sharedio.conf",
                       brief.observes ? "observe" : "enforce"),
           old_file,
           same_file});
    }
    if (tray.lends_adapter(node) && contains(tray.clients, brief.took_link)) {
      findings.push_back(
          {"roles-swapped", Severity::fault, tray.nodes(),
           fmt::format("{} lost its link when {} rebooted", node, brief.took_link),
           fmt::format("{} holds the adapter, so host and client are swapped in sharedio.conf, and "
                       "the wrong reboot is guarded",
                       brief.took_link),
           fmt::format("change Host= or HostNode= for this tray. If the drop had another cause: "
                       "sharedio clear {}",
                       node)});
    }
  }
  return findings;
}

std::set<std::string> with_jobs_since(const std::map<std::string, WallTime>& nodes,
                                      const std::vector<Job>& jobs, WallTime asked) {
  std::set<std::string> found;
  for (const auto& job : jobs) {
    if (job.state != JobState::running || job.start + launch_lag > asked) continue;
    for (const auto& node : job.nodes) {
      if (nodes.contains(node) && job.start > nodes.at(node) + launch_lag) found.insert(node);
    }
  }
  return found;
}

Finding launch_unchecked(Names nodes) {
  return {
      "launch-unchecked",
      Severity::fault,
      std::move(nodes),
      "a job has started, and nobody asked sharediod",
      "neither the SPANK plugin nor sharedio-prolog runs, so a job can start in a reset",
      "list the plugin in plugstack.conf, or with PrologFlags=RunInJob make sharedio-prolog the "
      "Prolog and the Epilog; then restart slurmd"};
}

}  // namespace sharedio
