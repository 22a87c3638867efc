#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/health/diagnosis.h"
#include "common/health/drops.h"

namespace sharedio {
namespace {

using enum Severity;

constexpr std::size_t drops_worth_a_warning = 3;
constexpr std::uint32_t permissive_lid = 0xffff;

std::string ago(WallTime time, WallTime now) {
  const auto span = std::max(now - time, 0s);
  return span < 2min ? fmt::format("{} s ago", span / 1s)
         : span < 2h ? fmt::format("{} min ago", span / 1min)
                     : fmt::format("{} h ago", span / 1h);
}

bool waits_for_manager(const Port& port) { return port.state == "INIT" || port.state == "ARMED"; }

Finding state_finding(const Port& port, const Tray& tray, const std::string& node) {
  const bool borrows = tray.borrows_adapter(node);
  if (port.state.empty()) {
    return {"port-gone",
            fault,
            {},
            port.name() + " is gone",
            borrows ? tray.host + " is off or has reset the adapter"
                    : "the adapter or its driver has failed",
            borrows ? "once the host has its link, reboot this node" : "read the kernel's log"};
  }
  const std::string seen =
      fmt::format("{} is {}{}", port.name(), port.state,
                  port.physical_state.empty() ? "" : " and " + port.physical_state);
  if (waits_for_manager(port)) {
    return {"no-manager",
            fault,
            {},
            seen,
            "the cable works, but no subnet manager has configured the port",
            "start opensm on one machine, or enable the subnet manager of a switch"};
  }
  if (port.physical_state == "LinkUp" && port.lid == permissive_lid) {
    return {"port-virtual",
            fault,
            {},
            seen + " with LID 65535",
            "the subnet manager does not configure virtual ports",
            "set virt_enabled 2 in the configuration of NVIDIA's subnet manager"};
  }
  if (port.physical_state == "Disabled") {
    return {"port-down",
            fault,
            {},
            seen,
            "the port was disabled, or the adapter shut itself down",
            "look for an overheating in the kernel's log; ibportstate enables a port"};
  }
  return {"port-down",
          fault,
          {},
          seen,
          fmt::format("the cable is unplugged or broken, or the switch port is off{}",
                      tray.shares_adapter() ? ", or " + tray.host + " is resetting" : ""),
          "check both ends of the cable, and the port on the switch"};
}

std::optional<Finding> examine_state(const History& history, const PortHistory& own,
                                     const Tray& tray, bool host_is_dark) {
  if (own.port.active()) return std::nullopt;
  if (own.used && history.reset_planned) {
    return Finding{"planned-reset",
                   note,
                   {},
                   own.port.name() + " is not ACTIVE",
                   "a planned reset of the adapter is under way",
                   "follow it with sharedio status"};
  }
  if (own.used && host_is_dark && !waits_for_manager(own.port)) {
    return Finding{
        own.port.state.empty() ? "port-gone" : "port-down",
        fault,
        {},
        fmt::format("{} is {}, and {} does not answer", own.port.name(),
                    own.port.state.empty() ? "gone" : own.port.state, tray.host),
        tray.host + " holds the adapter, and has lost power or crashed",
        fmt::format("look at the BMC of {0}; to start it: sharedio power on {0}", tray.host)};
  }
  Finding finding = state_finding(own.port, tray, history.node);
  if (own.used &&
      std::ranges::any_of(history.ports, [](auto& other) { return other.port.active(); }))
    finding.next += ". If the port is out for good: sharedio cancel NODE";
  if (own.used) return finding;
  const bool others_used = std::ranges::any_of(history.ports, &PortHistory::used);
  if (waits_for_manager(own.port)) {
    if (others_used) finding.severity = warning;
    return finding;
  }
  // An unused second port is no fault. With no port in use, the first one speaks for all.
  const bool others_cabled =
      std::ranges::any_of(history.ports, waits_for_manager, &PortHistory::port);
  if (others_used || others_cabled || &own != &history.ports.front()) return std::nullopt;
  if (tray.clients.empty()) finding.severity = warning;
  return finding;
}

std::optional<Finding> examine_errors(const History& history, const PortHistory& own,
                                      const HealthSettings& settings, WallTime now) {
  const auto limit = static_cast<std::uint64_t>(settings.error_limit);
  const Counters recent = own.errors_since(std::max(now - 1h, history.cleared), false);
  const bool unfit = history.faulty_port == own.port.name() && contains(history.fault, "errors");
  Finding finding{
      "errors",
      fault,
      {},
      "",
      "a bad signal: the cable, a connector or a transceiver",
      "reseat the cable or swap it, then run sharedio clear and sharedio stress on the node"};
  if (unfit || (limit > 0 && total(recent, Counts::bad_signal) > limit)) {
    const std::string rises = describe_rises(recent, Counts::bad_signal);
    finding.seen = rises.empty() ? history.fault
                                 : fmt::format("{} counted {} within an hour; the limit is {}",
                                               own.port.name(), rises, limit);
    return finding;
  }
  // With no daemon's history, only the totals are known.
  if (history.boot.empty() && limit > 0 && total(own.port.counters, Counts::bad_signal) > limit) {
    finding.severity = warning;
    finding.seen = fmt::format("{} has counted {} since its counters were cleared", own.port.name(),
                               describe_rises(own.port.counters, Counts::bad_signal));
    finding.next = "see whether they still rise: sharedio doctor --watch 60";
    return finding;
  }
  return std::nullopt;
}

std::optional<Finding> examine_rate(const PortHistory& own, const HealthSettings& settings) {
  const auto gigabits = own.port.gigabits();
  if (!own.port.active() || !gigabits) return std::nullopt;
  // A configured rate is the authority. 2X is the full width of a split cable.
  const double wanted = settings.link_rate > 0 ? settings.link_rate : own.best_gbps;
  const bool one_lane =
      settings.link_rate == 0 && own.port.on_fabric() && contains(own.port.rate, "(1X");
  if (*gigabits >= wanted && !one_lane) return std::nullopt;
  return Finding{
      "degraded",
      fault,
      {},
      fmt::format("{} runs at {}, {}", own.port.name(), own.port.rate,
                  *gigabits < wanted ? fmt::format("not {:g} Gb/sec", wanted) : "on a single lane"),
      "the link trained on fewer lanes or at a lower speed, as a bad cable makes it",
      "reseat the cable or swap it, and compare the switch port's settings"};
}

bool has_dark_host(const Examination& examination, const History& history, const Tray& tray) {
  return tray.borrows_adapter(history.node) && examination.dark.contains(tray.host);
}

Findings examine_port(const Examination& examination, const History& history,
                      const PortHistory& own, const Tray& tray) {
  const HealthSettings& settings = examination.config.settings.health;
  Findings findings;
  const auto add = [&](std::optional<Finding> finding) {
    if (finding) findings.push_back(std::move(*finding));
  };
  add(examine_state(history, own, tray, has_dark_host(examination, history, tray)));
  if (!own.used) return findings;
  add(examine_errors(history, own, settings, examination.now));
  add(examine_rate(own, settings));
  if (const Names stuck = saturated(own.port.counters); !stuck.empty()) {
    add(Finding{"saturated",
                warning,
                {},
                fmt::format("{} has {} stuck at the maximum", own.port.name(), join(stuck, ", ")),
                "the link has had many errors, and new ones no longer show",
                "clear the counters with perfquery -R, and see whether they rise again"});
  }
  if (own.celsius >= settings.hot_celsius) {
    add(Finding{"hot",
                warning,
                {},
                fmt::format("{} is at {:.0f} C; HotTemperature is {}", own.port.device,
                            *own.celsius, settings.hot_celsius),
                "the adapter gets too little cooling",
                "check the flow of air or water over the adapter, and its heat sink"});
  }
  return findings;
}

struct LinkDrops {
  std::string port;
  Names nodes;
  DropTally tally;
  bool flaps = false;
};

Findings drop_findings(const Examination& examination,
                       const std::map<std::string, LinkDrops>& links) {
  const int hot = examination.config.settings.health.hot_celsius;
  Findings findings;
  const auto add = [&](const char* code, const LinkDrops& link) {
    const DropTally& tally = link.tally;
    findings.push_back(
        {code,
         link.flaps                             ? fault
         : tally.drops >= drops_worth_a_warning ? warning
                                                : note,
         link.nodes,
         fmt::format("{} dropped {}, last {}", link.port,
                     tally.drops == 1 ? "once" : fmt::format("{} times", tally.drops),
                     ago(tally.last, examination.now))});
    explain_drops(findings.back(), tally, hot);
  };
  LinkDrops all{.port = fmt::format("{} links together", links.size())};
  for (const auto& [identity, link] : links) {
    all.tally.add(link.tally);
    all.nodes.insert(all.nodes.end(), link.nodes.begin(), link.nodes.end());
  }
  // When a different node drops each time, only the sum shows the pattern.
  if (links.size() > 1) add("fabric-drops", all);
  for (const auto& [identity, link] : links) add("drops", link);
  return findings;
}

void examine_node(const Examination& examination, const History& history, const Tray& tray,
                  Findings& findings) {
  const auto expected = examination.config.for_node(history.node).ports;
  for (const auto& name : expected.value_or(Names())) {
    if (std::ranges::none_of(history.ports, [&](auto& own) { return own.port.name() == name; })) {
      findings.push_back({"port-gone",
                          fault,
                          {history.node},
                          name + " does not exist",
                          "the adapter or its driver has failed, or Ports= is wrong",
                          "compare sharedio ports with the configuration"});
    }
  }
  if (!expected && history.ports.empty() && !tray.clients.empty() && !history.reset_planned) {
    findings.push_back({"port-gone",
                        fault,
                        {history.node},
                        "there is no InfiniBand port",
                        "the tray's host is off, or the driver is not loaded",
                        "check the host, then the kernel's log"});
  }
  if (history.standing == Standing::withheld) {
    findings.push_back({"drain-withheld",
                        warning,
                        {history.node},
                        "the link is unfit, but the node is not drained for it",
                        "HealthDrainPercent is reached, so the fault may be the whole fabric's",
                        "look for what these nodes share: a switch, a subnet manager or cooling"});
  }
  for (const auto& partner : history.reset_planned ? Names() : history.silent_partners) {
    findings.push_back(
        {"partner-unreachable",
         warning,
         {history.node},
         "its partner " + partner + " does not answer",
         "sharediod is not running there, a firewall blocks its port, or the keys differ",
         fmt::format("start sharediod on {}, and open TCP port {} between the two", partner,
                     examination.config.settings.port)});
  }
}

// A drop that lasts while the host is dark is the host's doing.
History with_causes(const Examination& examination, History history, const Tray& tray) {
  if (!has_dark_host(examination, history, tray)) return history;
  for (const auto& own : history.ports) {
    const auto last =
        std::find_if(history.events.rbegin(), history.events.rend(), [&](auto& event) {
          return event.kind == EventKind::drop && event.port == own.port.name();
        });
    if (last != history.events.rend() && !last->down_for) last->partner_reboot = true;
  }
  return history;
}

DropTimes drop_times(const Examination& examination) {
  DropTimes times;
  for (const auto& history : examination.nodes) {
    const std::string tray = lower(examination.config.tray_of(history.node).host);
    for (const auto& event : history.events) {
      if (event.is_unplanned_drop()) times[event.time].insert(tray);
    }
  }
  return times;
}

}  // namespace

Findings examine_links(const Examination& examination) {
  Findings findings;
  std::map<std::string, std::size_t> places;
  std::map<std::string, LinkDrops> links;
  const DropTimes times = drop_times(examination);
  for (const auto& reported : examination.nodes) {
    const Tray tray = examination.config.tray_of(reported.node);
    const History history = with_causes(examination, reported, tray);
    examine_node(examination, history, tray, findings);
    for (const auto& own : history.ports) {
      const std::string link = link_identity(examination.config, history.node, own.port);
      for (auto& finding : examine_port(examination, history, own, tray)) {
        const auto [place, added] = places.emplace(link + finding.code, findings.size());
        if (added) findings.push_back(std::move(finding));
        findings[place->second].nodes.push_back(history.node);
      }
      const DropTally tally =
          tally_drops(history, own, examination.config.settings.health.hot_celsius,
                      std::max(examination.since, history.repaired), times, lower(tray.host));
      if (tally.drops == 0) continue;
      LinkDrops& drops = links[link];
      drops.port = own.port.name();
      drops.nodes.push_back(history.node);
      drops.flaps =
          drops.flaps || (history.faulty_port == drops.port && contains(history.fault, "flaps"));
      // The nodes of a tray saw the same drops, and the one that saw most speaks for them.
      if (tally.drops > drops.tally.drops) drops.tally = tally;
    }
  }
  std::ranges::move(drop_findings(examination, links), std::back_inserter(findings));
  return findings;
}

}  // namespace sharedio
