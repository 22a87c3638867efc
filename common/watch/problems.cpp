#include "common/watch/problems.h"

#include "common/core/hold.h"
#include "common/health/diagnosis.h"

namespace sharedio {
namespace {

// The doctor's findings on Slurm's settings with which a reset can kill a job.
const Names site_gaps{"reboot-program", "suspend-program", "resume-program",
                      "spank-missing",  "spank-optional",  "run-in-job"};

std::string key_of(const Problem& problem) { return problem.code + " " + join(problem.nodes, ","); }

Problem gap(Finding finding) {
  return {.code = std::move(finding.code),
          .nodes = std::move(finding.nodes),
          .seen = finding.seen + ": " + finding.cause,
          .next = std::move(finding.next),
          .unprotects = true};
}

void add_site(const FleetFacts& facts, std::vector<Problem>& found) {
  if (std::ranges::none_of(facts.config.trays, &Tray::shares_adapter)) return;
  for (auto& finding : examine_site(facts.site, facts.config)) {
    if (finding.code == "observe-mode" ||
        (contains(site_gaps, finding.code) && finding.severity != Severity::note))
      found.push_back(gap(std::move(finding)));
  }
}

void add_unlisted_trays(const FleetFacts& facts, std::vector<Problem>& found) {
  NodePorts ports;
  for (const auto& [node, brief] : facts.briefs) {
    for (const auto& [own, system] : brief.guids) {
      ports[node].push_back(
          {.link_layer = "InfiniBand", .node_guid = own, .sys_image_guid = system});
    }
  }
  for (auto& finding : unlisted_trays(facts.config, detect_trays(ports))) {
    finding.code = "tray-missing";
    finding.seen = "they report one adapter, but sharedio.conf has no such tray";
    found.push_back(gap(std::move(finding)));
  }
}

// A node that may be off, or on its way, has no daemon to answer.
bool must_answer(const Node& node, const Silence& silence, const Claims& claims) {
  if (node.boot_awaited() || node.powered_down || node.future) return false;
  if (silence.refused) return !node.not_responding;
  const Record own = record_of(node).value_or(Record());
  return !node.not_responding && !node.down && !own.cycled && !own.off &&
         seal_on(claims, node.name) == nullptr;
}

void add_daemons(const FleetFacts& facts, const NodeIndex& nodes, std::vector<Problem>& found) {
  for (const auto& [name, silence] : facts.silent) {
    const Tray tray = facts.config.tray_of(name);
    if (!tray.shares_adapter() || !nodes.contains(name) || !nodes.contains(tray.host) ||
        !must_answer(*nodes.at(name), silence, nodes.at(tray.host)->claims))
      continue;
    found.push_back({.code = "daemon-down",
                     .nodes = {name},
                     .seen = "sharediod does not answer: " + silence.cause,
                     .next = "systemctl start sharediod; if it runs, see sharedio doctor",
                     .unprotects = true});
  }
  for (const auto& [name, brief] : facts.briefs) {
    if (brief.unheard.empty() || facts.silent.contains(name) ||
        facts.config.settings.controller.host.empty())
      continue;
    found.push_back({.code = "not-reporting",
                     .nodes = {name},
                     .seen = "its events do not reach sharedioctld",
                     .next = "sharedio doctor on the node says why"});
  }
}

// Slurm has given each a job, of which its daemon knows nothing. The time is the daemon's start.
std::map<std::string, WallTime> unaware(const FleetFacts& facts) {
  std::map<std::string, WallTime> nodes;
  // Otherwise an allocation with no step has no prolog.
  if (!contains(lower(value_of(facts.site.keys, "PrologFlags")), "alloc")) return nodes;
  for (const auto& node : facts.view.nodes) {
    const auto brief = facts.briefs.find(node.name);
    if (node.runs_jobs() && brief != facts.briefs.end() && !brief->second.busy &&
        facts.fresh.contains(node.name) && facts.config.tray_of(node.name).shares_adapter())
      nodes[node.name] = std::max(brief->second.started, brief->second.checked);
  }
  return nodes;
}

void add_unchecked(const FleetFacts& facts, const Problems& known, std::vector<Problem>& found) {
  auto nodes = with_jobs_since(unaware(facts), facts.jobs, facts.asked);
  // Only a job that is checked proves the opposite.
  for (const auto& [key, problem] : known) {
    if (problem.code != "launch-unchecked" || problem.nodes.empty()) continue;
    const std::string& node = problem.nodes.front();
    const auto brief = facts.briefs.find(node);
    if (facts.config.tray_of(node).shares_adapter() &&
        (brief == facts.briefs.end() || brief->second.checked < problem.since))
      nodes.insert(node);
  }
  for (const auto& node : nodes) found.push_back(gap(launch_unchecked({node})));
}

std::vector<std::pair<Tray, Trouble>> troubled_trays(const FleetFacts& facts,
                                                     const NodeIndex& nodes) {
  Names out;
  for (const auto& node : facts.view.nodes) {
    if (node.drained() || node.down || !node.claims.empty()) out.push_back(node.name);
  }
  const auto jobs = jobs_by_node(facts.jobs);
  const TroubleFacts now{nodes, jobs, facts.view.settings.value().resume_timeout,
                         facts.config.settings.host_boot_time, facts.now};
  std::vector<std::pair<Tray, Trouble>> troubled;
  for (auto& tray : facts.config.trays_of(out)) {
    if (auto trouble = trouble_of(tray, now))
      troubled.emplace_back(std::move(tray), std::move(*trouble));
  }
  return troubled;
}

}  // namespace

Names needs_jobs(const FleetFacts& facts) {
  Names nodes;
  for (const auto& entry : unaware(facts)) nodes.push_back(entry.first);
  // A suspended job does not show on its node.
  for (const auto& [tray, trouble] : troubled_trays(facts, index_nodes(facts.view))) {
    if (trouble.kind == TroubleKind::stuck)
      std::ranges::copy(tray.nodes(), std::back_inserter(nodes));
  }
  return nodes;
}

std::vector<Problem> find_problems(const FleetFacts& facts, const Problems& known) {
  const NodeIndex nodes = index_nodes(facts.view);
  std::vector<Problem> found;
  add_site(facts, found);
  for (auto& finding : examine_protection(facts.config, facts.briefs))
    found.push_back(gap(std::move(finding)));
  add_unlisted_trays(facts, found);
  // What a node said before it fell silent keeps a problem up, and raises none.
  std::erase_if(found, [&](const Problem& problem) {
    return !known.contains(key_of(problem)) && std::ranges::any_of(problem.nodes, [&](auto& node) {
      return facts.silent.contains(node);
    });
  });
  add_daemons(facts, nodes, found);
  add_unchecked(facts, known, found);
  for (const auto& [tray, trouble] : troubled_trays(facts, nodes)) {
    using enum TroubleKind;
    if (trouble.kind != failed && trouble.kind != stuck && trouble.kind != link) continue;
    found.push_back({.code = name_of(trouble.kind),
                     .nodes = tray.nodes(),
                     .seen = trouble.what,
                     .next = trouble.next,
                     .is_trouble = true});
  }
  return found;
}

Problems updated(const Problems& known, const std::vector<Problem>& found, WallTime now) {
  Problems problems;
  for (Problem problem : found) {
    const auto before = known.find(key_of(problem));
    problem.confirmed = before != known.end();
    problem.since = problem.confirmed ? before->second.since : now;
    problem.notified = problem.confirmed && before->second.notified;
    problems.emplace(key_of(problem), problem);
  }
  return problems;
}

std::vector<std::pair<Problem, Names>> news_in(const Problems& problems) {
  std::vector<std::pair<Problem, Names>> news;
  std::map<std::string, std::size_t> places;
  for (const auto& [key, problem] : problems) {
    if (!problem.confirmed || problem.notified) continue;
    const auto [place, added] = places.emplace(problem.code, news.size());
    if (added) news.emplace_back(problem, Names());
    auto& [first, keys] = news[place->second];
    keys.push_back(key);
    if (!added) std::ranges::copy(problem.nodes, std::back_inserter(first.nodes));
  }
  return news;
}

}  // namespace sharedio
