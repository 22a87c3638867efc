#include "common/cli/fabric/formats.h"

#include <fmt/core.h>

#include "common/cli/fabric/page.h"
#include "common/core/hostlist.h"
#include "common/health/metrics_page.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio::sweep {
namespace {

constexpr std::size_t max_listed = 400;

std::string guid_of(const End& end) { return fmt::format("{:#018x}", end.at.guid); }

std::size_t count_cables(const Plant& plant) {
  return plant.links.size() - std::ranges::count(plant.links, Link::Kind::inside, &Link::kind);
}

// The place in `flaws` of each cable and each switch that has one.
std::map<SwitchPort, std::size_t> index_flaws(const Flaws& flaws) {
  std::map<SwitchPort, std::size_t> places;
  for (std::size_t i = 0; i < flaws.size(); ++i) {
    for (const auto& end : flaws[i].ends) places.emplace(end.at, i);
  }
  return places;
}

// Those that are not zero.
std::string counters_at(const End& end, const Readings& readings) {
  const auto counters = readings.counters.find(end.at);
  Names words;
  for (std::size_t i = 0; counters != readings.counters.end() && i < counter_kinds.size(); ++i) {
    if (counters->second.at(i) > 0)
      words.push_back(fmt::format("{}:{}", i, counters->second.at(i)));
  }
  return join(words, " ");
}

std::string dot_text(std::string_view text) {
  std::string out = "\"";
  for (const char c : printable(text)) {
    if (c == '\\' || c == '"') out += '\\';
    out += c == '&' ? "&amp;" : std::string(1, c);
  }
  return out + '"';
}

}  // namespace

std::string job_list(const Flaw& flaw) {
  Names ids;
  for (const JobId id : flaw.jobs) ids.push_back(std::to_string(id));
  return printable(join(ids, ", "), max_listed);
}

std::string format_text(const Inspection& found) {
  std::string text;
  const auto line = [&](const std::string& words) { text += printable(words) + "\n"; };
  for (const auto& flaw : found.flaws) {
    line(fmt::format("{}{}: {}: {}", flaw.is_old ? "old " : "", flaw.codes.front(), flaw.place(),
                     flaw.seen));
    if (!flaw.nodes.empty())
      line("  Nodes behind it: " + printable(compress_hostlist(flaw.nodes), max_listed));
    if (!flaw.jobs.empty()) line("  Jobs that cross it: " + job_list(flaw));
    line("  Next step: " + flaw.next);
  }
  for (const auto& gap : found.gaps) line("Partial: " + gap);
  for (const auto& skipped : found.skipped) line("Not examined: " + skipped);
  line(fmt::format("{} finding{}. Switches: {}. Cables: {}.",
                   found.flaws.empty() ? "No" : std::to_string(found.flaws.size()),
                   found.flaws.size() == 1 ? "" : "s", found.plant.graph.switches.size(),
                   count_cables(found.plant)));
  return text;
}

Json as_json(const Inspection& found) {
  Json findings = Json::array();
  for (const auto& flaw : found.flaws) {
    Json ends = Json::array();
    for (const auto& end : flaw.ends) {
      ends.push_back({{"name", end.name},
                      {"guid", guid_of(end)},
                      {"port", end.at.number == 0 ? Json() : Json(end.at.number)}});
    }
    findings.push_back({{"code", flaw.codes.front()},
                        {"codes", flaw.codes},
                        {"old", flaw.is_old},
                        {"ends", std::move(ends)},
                        {"seen", flaw.seen},
                        {"next", flaw.next},
                        {"nodes", flaw.nodes},
                        {"jobs", flaw.jobs}});
  }
  return {{"version", message_version},
          {"findings", std::move(findings)},
          {"partial", found.gaps},
          {"skipped", found.skipped},
          {"switches", found.plant.graph.switches.size()},
          {"cables", count_cables(found.plant)}};
}

// Its rows are arrays, which page.html takes apart, so that a large fabric makes a small page.
std::string format_html(const Inspection& found) {
  const Plant& plant = found.plant;
  const auto flawed = index_flaws(found.flaws);
  Json data{{"time", local_time(now().wall)}, {"gaps", found.gaps}, {"skipped", found.skipped}};
  for (const char* key : {"counters", "switches", "cables", "findings"}) data[key] = Json::array();
  for (const auto& kind : counter_kinds) data["counters"].push_back(kind.name);
  for (SwitchId id = 0; id < plant.heights.size(); ++id) {
    const End whole = plant.whole(id);
    data["switches"].push_back({whole.name, guid_of(whole), plant.heights[id], plant.pods[id]});
  }
  for (const auto& link : plant.links) {
    if (link.kind == Link::Kind::inside) continue;
    const auto flaw = flawed.find(link.upper.at);
    data["cables"].push_back(
        {link.upper_switch, link.upper.at.number,
         link.kind == Link::Kind::uplink ? Json(link.lower_switch) : Json(link.lower.name),
         link.lower.at.number, link.rate, compress_hostlist(link.nodes),
         link.nodes.size() > 1 ? join(link.nodes, " ") : "",
         counters_at(link.upper, found.readings), counters_at(link.lower, found.readings),
         flaw == flawed.end() ? Json() : Json(flaw->second)});
  }
  for (const auto& flaw : found.flaws) {
    std::vector<SwitchId> switches;
    for (const auto& end : flaw.ends) {
      if (plant.has_switch(end.at.guid)) switches.push_back(plant.switch_of(end.at.guid));
    }
    data["findings"].push_back({(flaw.is_old ? "old " : "") + flaw.codes.front(), flaw.place(),
                                flaw.seen, printable(compress_hostlist(flaw.nodes), max_listed),
                                job_list(flaw), flaw.next, switches});
  }
  // Without a '<', no text can end the script that holds it.
  std::string text;
  for (const char c : json_text(data)) c == '<' ? text += "\\u003c" : text += c;
  constexpr std::string_view mark = "{data}";
  std::string page = fabric_page;
  return page.replace(page.find(mark), mark.size(), text);
}

// The switches, and of the adapters only those with a flaw.
std::string format_dot(const Inspection& found) {
  const Plant& plant = found.plant;
  const auto flawed = index_flaws(found.flaws);
  std::string text = "graph fabric {\n  node [shape=box]\n";
  const auto add_device = [&](const End& end, bool is_flawed) {
    text += fmt::format("  \"{}\" [label={}{}]\n", guid_of(end), dot_text(end.name),
                        is_flawed ? " color=red" : "");
  };
  for (SwitchId id = 0; id < plant.heights.size(); ++id) {
    const Guid guid = plant.whole(id).at.guid;
    const auto first = flawed.lower_bound({guid, 0});
    add_device(plant.whole(id), first != flawed.end() && first->first.guid == guid);
  }
  for (const auto& link : plant.links) {
    const auto flaw = flawed.find(link.upper.at);
    const bool is_flawed = flaw != flawed.end();
    if (link.kind != Link::Kind::uplink && !is_flawed) continue;
    if (link.kind != Link::Kind::uplink) add_device(link.lower, true);
    text += fmt::format(
        "  \"{}\" -- \"{}\" [tooltip={}{}]\n", guid_of(link.upper), guid_of(link.lower),
        dot_text(fmt::format("{} - {} {}", describe(link.lower), describe(link.upper), link.rate)),
        is_flawed ? " color=red label=" + dot_text(found.flaws[flaw->second].codes.front()) : "");
  }
  return text + "}\n";
}

std::string format_metrics(const Inspection& found) {
  Page page;
  page.add("fabric_switches", "Switches that the sweep has found.", "",
           found.plant.graph.switches.size());
  page.add("fabric_cables", "Cables that it has found.", "", count_cables(found.plant));
  page.add("fabric_partial", "1 if a part of the fabric did not answer.", "", !found.gaps.empty());
  page.add("fabric_findings", "Findings, but for old counters.", "",
           std::ranges::count(found.flaws, false, &Flaw::is_old));
  for (const auto& flaw : found.flaws) {
    const End first = flaw.ends.empty() ? End() : flaw.ends.front();
    page.add("fabric_finding", "1 for each finding, and 0 if its counters are old.",
             join({label("code", flaw.codes.front()), label("place", flaw.place()),
                   label("guid", guid_of(first))},
                  ","),
             !flaw.is_old);
  }
  return page.text();
}

}  // namespace sharedio::sweep
