// sharedio status
#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "common/cli/changing.h"
#include "common/cli/cluster_status.h"
#include "common/cli/output.h"
#include "common/cli/problems.h"
#include "common/cli/registry.h"
#include "common/config/own_name.h"
#include "common/controller/known_rolls.h"
#include "common/core/hostlist.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/runner/peer_json.h"
#include "common/watch/trouble.h"

namespace sharedio {
namespace {

struct StatusOptions {
  Names nodes;
  bool json = false;
  bool daemons = false;
  bool problems = false;
};

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::string since(const Json& object) {
  const auto time = object.at("since").get<WallTime>();
  return time == WallTime{} ? "" : " (since " + local_time(time) + ")";
}

std::string link_cell(const Json& entry) {
  if (entry.contains("daemon_error")) return "no answer";
  const Json& link = entry.at("link");
  if (link.is_null()) return "";
  return link.at("judged") == false ? "none" : link.at("up") == true ? "up" : "down";
}

std::string partner_cell(const Json& entry) {
  Names partners;
  for (const auto& partner : entry.at("partners")) {
    partners.push_back(text_at(partner, "node") +
                       (partner.value("answers", true) ? "" : "(silent)"));
  }
  return join(partners, ",");
}

const char* phase_sentence(Phase phase) {
  switch (phase) {
    case Phase::pending:
      return "reboots when its own jobs have ended";
    case Phase::reserved:
      return "is waiting to reboot, and its tray runs short jobs until then";
    case Phase::looking:
    case Phase::handing_back:
    case Phase::waiting:
      return "is waiting to reboot";
    case Phase::asked:
    case Phase::committing:
    case Phase::resetting:
      return "is rebooting";
    case Phase::failed:
      return "could not reboot";
    case Phase::offering:
      return "is kept free for the job that wants it rebooted";
    case Phase::none:
      break;
  }
  return "";
}

void explain_jobs(const Json& jobs) {
  for (const auto& job : jobs) say("  In the way: " + describe(job.get<Job>()));
}

void explain_request(const Json& request, bool observes) {
  const std::string host = text_at(request, "host");
  const auto phase = request.at("phase").get<Phase>();
  say(fmt::format("{} {}{}.", host, phase_sentence(phase), since(request)));
  explain_jobs(request.at("jobs"));
  if (observes) return;  // `cancel` would refuse.
  say(phase == Phase::resetting
          ? "  If it does not come back, switch it off and give up on it: sharedio cancel " + host
          : "  To withdraw the request: sharedio cancel " + host);
}

void explain_node(const Json& entry) {
  const std::string node = text_at(entry, "node");
  if (const Json& drain = entry.at("drain"); !drain.is_null()) {
    say(fmt::format("{} is drained{}: {}", node, since(drain), text_at(drain, "text")));
    if (drain.contains("jobs")) explain_jobs(drain["jobs"]);
    if (drain.value("safe_to_pull", false)) {
      say("  No job is left on its tray: it is safe to pull.");
    } else if (drain.contains("safe_to_pull") && drain["jobs"].empty()) {
      say(fmt::format(
          "  No job is left on its tray. Before you pull it, wait for: sharedio service "
          "start {} --reason TEXT",
          node));
    }
  } else if (const auto why_not = text_at(entry, "why_not"); !why_not.empty()) {
    say(fmt::format("{} takes no jobs: {}", node, why_not));
  }
  if (const Json seal = entry.value("seal", Json());
      !seal.is_null() && text_at(entry, "role") != "client") {
    const std::string kind = text_at(seal, "kind");
    say(fmt::format("The tray of {} is sealed for a {}, so no job starts on it.", node,
                    kind == "power" ? "power-off" : kind));
  }
  if (const auto reason = text_at(entry, "reason"); reason.starts_with("sharedio: host lost")) {
    say(
        fmt::format("{0} is DOWN, since its reboot was given up. Once it runs: scontrol update "
                    "nodename={0} state=resume",
                    node));
  } else if (!reason.empty() && entry.at("drain").is_null() && entry.at("request").is_null()) {
    say(fmt::format("{} is out for another cause: {}", node, printable(reason)));
  }
  if (const auto state = text_at(entry, "slurm_state"); contains(state, "+invalid"))
    say(fmt::format("{} is INVAL: {}.", node,
                    advice_on_invalid(contains(state, "+reboot_issued"))));
  if (entry.value("node_confirmed", Json()) == false && text_at(entry, "role") == "none") {
    say(node +
        " has not found itself in Slurm yet. If Slurm has another name for it, add this to "
        "sharedio.conf: NodeName=NAME NodeHostname=" +
        node);
  }
  if (const auto error = text_at(entry, "config_error"); !error.empty()) {
    say(fmt::format("{} runs on its last good configuration: {}", node, error));
  }
  if (const auto error = text_at(entry, "report_error"); !error.empty())
    say(fmt::format("{} keeps its events for later: {}", node, error));
  if (text_at(entry, "mode") == "observe") say(node + " is in observe mode, and changes nothing.");
}

void explain_roll(const Json& roll, const Names& left) {
  const std::string name = text_at(roll, "name");
  const std::string reason = text_at(roll, "reason");
  const std::string opening =
      fmt::format("{} is open{}{}", name.empty() ? "A roll" : "The roll " + name, since(roll),
                  reason.empty() ? "" : " for '" + reason + "'");
  say(name.empty() ? fmt::format("{}, with {} still to reboot.", opening,
                                 left.empty() ? "nothing" : compress_hostlist(left))
                   : fmt::format("{}. See: sharedio roll show {}", opening, name));
  if (roll.at("driven") == true) return say("  Its command runs.");
  say(fmt::format(
      "  {}{}", roll.at("driven") == false ? "Nothing drives it." : "Its command may have ended.",
      name.empty() ? " Run that again to carry on, or close it with sharedio cancel." : ""));
}

void explain_rolls(const Json& entries) {
  std::map<Json, Names> waiting;
  for (const auto& entry : entries) {
    Json roll = entry.value("roll", Json());
    if (roll.is_null()) continue;
    const bool is_left = roll.at("rebooted") == false;
    roll.erase("rebooted");
    Names& nodes = waiting[roll];
    if (is_left) nodes.push_back(text_at(entry, "node"));
  }
  for (const auto& [roll, nodes] : waiting) explain_roll(roll, nodes);
}

void print_status(const Json& entries, bool from_slurm) {
  std::vector<Names> rows{{"NODE", "ROLE", "LINK", "READY", "PARTNER", "REQUEST"}};
  if (from_slurm) rows.front().emplace_back("SLURM");
  for (const auto& entry : entries) {
    const Json& ready = entry.at("ready");
    rows.push_back({text_at(entry, "node"), text_at(entry, "role"), link_cell(entry),
                    ready.is_null() ? ""
                    : ready == true ? "yes"
                                    : "no",
                    partner_cell(entry), text_at(entry.at("request"), "phase")});
    if (from_slurm) rows.back().push_back(text_at(entry, "slurm_state"));
  }
  print_table(rows);
  std::set<std::string> explained;
  const bool observes = from_slurm ? config().settings.mode == Mode::observe
                                   : !entries.empty() && text_at(entries[0], "mode") == "observe";
  for (const auto& entry : entries) {
    const Json& request = entry.at("request");
    if (!request.is_null() && explained.insert(text_at(request, "host")).second)
      explain_request(request, observes);
    explain_node(entry);
  }
  explain_rolls(entries);
}

// A login node or the controller has no daemon, and no place in a tray.
bool is_outside() {
  return !std::filesystem::exists(run_directory) &&
         config().tray_of(own_name(config())).clients.empty();
}

int show_status(const StatusOptions& options) {
  const Names words = options.nodes.empty() ? Names{"ALL"} : options.nodes;
  if (options.problems) return show_problems(words, options.json);
  if (options.nodes.empty() && !is_outside()) {
    const Json status = ask_daemon({{"op", "status"}});
    options.json ? print_json(status) : print_status(Json::array({status}), false);
    return exit_ok;
  }
  std::string slurm_error;
  Json entries = cluster_status(words, options.daemons, slurm_error);
  const bool has_answer =
      slurm_error.empty() || std::ranges::any_of(entries, [](const Json& entry) {
        return !entry.contains("daemon_error");
      });
  if (!has_answer) throw std::runtime_error(slurm_error + ". No daemon answers either");
  if (!slurm_error.empty()) log("{}. This is what the daemons say.", slurm_error);
  std::string ignored;
  Json rolls = known_rolls(config().settings, ignored);
  // Slurm goes on showing a roll as driven for a while after its command was killed.
  for (auto& entry : entries) {
    if (!entry.contains("roll")) continue;
    for (const auto& roll : rolls) {
      if (roll.at("name") == entry["roll"].at("name") && roll.at("state") == "stopped")
        entry["roll"]["driven"] = false;
    }
  }
  if (options.json) {
    print_json({{"version", message_version},
                {"rolls", std::move(rolls)},
                {"nodes", std::move(entries)},
                {"slurm_error", slurm_error.empty() ? Json() : Json(slurm_error)}});
  } else {
    print_status(entries, slurm_error.empty());
    for (const auto& roll : rolls) {
      for (const auto& need : roll.at("needs"))
        say(fmt::format("The roll {}: {}", text_at(roll, "name"), need.get<std::string>()));
    }
  }
  return exit_ok;
}

const Registration status_command(
    "status", "Show role, link, partner, request and the jobs in its way", [](Command command) {
      auto& options = command.options<StatusOptions>();
      command.add("nodes", options.nodes, "Host lists, partitions or ALL (default: this node)");
      command.add("--daemons", options.daemons, "Ask each node's daemon, even past 128 nodes");
      command.add("--problems", options.problems,
                  "One line for each tray that is not at work; exit 1 if a person is needed");
      command.add("--json", options.json, "Print JSON");
      command.action([&options] { return show_status(options); });
    });

}  // namespace
}  // namespace sharedio
