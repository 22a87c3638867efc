#include "common/cli/problems.h"

#include <fmt/core.h>

#include <unordered_set>

#include "common/cli/cluster_status.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/controller/client.h"
#include "common/controller/known_rolls.h"
#include "common/controller/messages.h"
#include "common/core/backfill.h"
#include "common/core/hostlist.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/call.h"
#include "common/protocol/request_record.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

struct Concern {
  Names nodes;
  std::string code;
  std::string what;
  std::string next;  // Empty if no person is needed.
  WallTime until{};
};

std::vector<Concern> in_slurm(const SlurmView& view, const Names& nodes) {
  const NodeIndex index = index_nodes(view);
  std::map<std::string, std::vector<Job>> jobs;
  const TroubleFacts facts{index, jobs, view.settings.value().resume_timeout,
                           config().settings.host_boot_time, now().wall};
  auto trays = config().trays_of(nodes);
  std::erase_if(trays, [&](const Tray& tray) { return !trouble_of(tray, facts); });
  // The job table is the dearest thing to read, and only a claim waits for jobs.
  const auto may_wait = [&](const Tray& tray) {
    const TroubleKind kind = trouble_of(tray, facts).value().kind;
    return kind == TroubleKind::waits || kind == TroubleKind::held || kind == TroubleKind::stuck;
  };
  if (std::ranges::any_of(trays, may_wait))
    jobs = jobs_by_node(read_slurm({.nodes = nodes_of(trays), .jobs = true}).jobs.value());
  std::vector<Concern> concerns;
  for (const auto& tray : trays) {
    Trouble trouble = trouble_of(tray, facts).value();
    const auto is_ours = [&](auto& name) {
      return index.contains(name) && record_of(*index.at(name));
    };
    if (config().settings.mode == Mode::observe && std::ranges::any_of(tray.nodes(), is_ours)) {
      trouble = {TroubleKind::stuck, trouble.what + ". With Mode=observe nothing carries that on",
                 "set Mode=enforce and reload; or, for all nodes at once, sharedio purge"};
    }
    concerns.push_back(
        {tray.nodes(), name_of(trouble.kind), trouble.what, trouble.next, trouble.until});
  }
  return concerns;
}

// Of a node that may hang. It may as well be booting, which is why we do not do this ourselves.
std::string way_to_reset(const std::string& node, const SlurmSettings& settings) {
  return "look at its BMC; if it hangs: " +
         (settings.reboot_from_controller
              ? fmt::format("scontrol reboot {}, once its tray has no job", node)
              : "sharedio power cycle " + node);
}

// Only its own daemon carries a waiting reboot on. sharedioctld may not have noticed yet.
void add_dead_daemons(std::vector<Concern>& concerns, const SlurmView& view, const Names& nodes) {
  const Names members = nodes_of(config().trays_of(nodes));
  std::unordered_set<std::string> wanted(members.begin(), members.end());
  for (const auto& concern : concerns) {
    if (concern.code != "daemon-down") continue;
    for (const auto& name : concern.nodes) wanted.erase(name);
  }
  std::unordered_set<std::string> reserved;
  for (const auto& reservation : view.reservations.value()) {
    for (const auto& name : reservation.nodes) {
      if (is_for_request(reservation, name, boot_tag_length)) reserved.insert(name);
    }
  }
  const NodeIndex index = index_nodes(view);
  // Its next boot serves the request.
  const auto may_be_off = [&](const Node& node) {
    const auto host = index.find(config().tray_of(node.name).adapter_host(node.name));
    return node.powered_down ||
           (host != index.end() && is_left_off(host->second->claims, node.name));
  };
  Names waiting;
  for (const auto& node : view.nodes) {
    const bool waits = stored_request(node) || reserved.contains(node.name);
    if (waits && wanted.contains(node.name) && !node.has_reboot() && !may_be_off(node))
      waiting.push_back(node.name);
  }
  std::unordered_set<std::string> dead;
  for (const auto& [name, answer] : knock(config().settings.port, waiting, view, 1s)) {
    // Silence alone may be a firewall's.
    if (!answer.refused && (answer.error.empty() || !index.at(name)->not_responding)) continue;
    dead.insert(name);
    concerns.push_back({{name},
                        "daemon-down",
                        fmt::format("its reboot cannot go on, since {}",
                                    answer.refused ? "sharediod does not run"
                                                   : "neither sharediod nor slurmd answers"),
                        answer.refused ? "systemctl start sharediod, on " + name
                                       : way_to_reset(name, view.settings.value())});
  }
  // The text of such a line is as old as the daemon's death.
  std::erase_if(concerns, [&](const Concern& concern) {
    return (concern.code == "waits" || concern.code == "stuck") &&
           std::ranges::any_of(concern.nodes, [&](auto& name) { return dead.contains(name); });
  });
}

std::vector<Concern> by_daemons(const Names& nodes, const std::string& slurm_error) {
  std::vector<Concern> concerns{{{}, "slurm-silent", slurm_error, "start slurmctld"}};
  for (const auto& entry : daemons_status(nodes)) {
    const Names node{entry.at("node").get<std::string>()};
    if (entry.contains("daemon_error")) {
      concerns.push_back(
          {node, "daemon-down",
           "sharediod does not answer: " + entry.at("daemon_error").get<std::string>(),
           "see whether the node and its daemon run"});
    } else if (entry.at("ready") == false) {
      const auto why = entry.at("why_not").get<std::string>();
      const std::string host = config().tray_of(node.front()).host;
      const bool is_held = entry.at("seal").is_object() && entry["seal"].at("kind") == "service";
      const Concern concern{node, is_held ? "held" : "waits", why,
                            is_held ? "once slurmctld is back: sharedio service end " + host : ""};
      if (concerns.back().what == why) concerns.back().nodes.push_back(node.front());
      if (concerns.back().what != why) concerns.push_back(concern);
    } else if (!entry.at("drain").is_null()) {
      concerns.push_back({node, "waits", entry.at("drain").at("text").get<std::string>()});
    }
  }
  return concerns;
}

// Returns why they are not known, if there is a controller to know them.
std::string add_controllers(std::vector<Concern>& concerns, const Names& nodes) try {
  if (config().settings.controller.host.empty()) return {};
  const Names members = nodes_of(config().trays_of(nodes));
  const std::unordered_set<std::string> wanted(members.begin(), members.end());
  const Json reply = ask_controller(config().settings, {{"op", "problems"}});
  for (const auto& listed : reply.at("problems")) {
    const auto problem = listed.get<Problem>();
    const auto list = listed.at("list").get<std::string>();
    Names own = list.empty() ? Names() : expand_hostlist(list);
    std::erase_if(own, [&](const std::string& node) { return !wanted.contains(node); });
    if ((own.empty() && !list.empty()) || problem.code == "slurm-silent") continue;
    concerns.push_back({own, problem.code,
                        (problem.unprotects ? "unprotected: " : "") + problem.seen, problem.next});
  }
  return reply.at("time").is_null() ? "sharedioctld has not looked yet" : "";
} catch (const std::exception& error) {
  return error.what();
}

void add_rolls(std::vector<Concern>& concerns) {
  std::string ignored;
  for (const auto& roll : known_rolls(config().settings, ignored)) {
    const auto name = roll.at("name").get<std::string>();
    Names needs = roll.at("needs").get<Names>();
    if (needs.empty()) continue;
    for (auto& need : needs) need = need.substr(0, need.find(". "));
    concerns.push_back({{},
                        "roll",
                        fmt::format("the roll {}: {}", name, join(needs, "; ")),
                        "sharedio roll show " + name});
  }
}

void print_concern(const Concern& concern) {
  const std::string step = !concern.next.empty()         ? "Next: " + concern.next
                           : concern.until != WallTime{} ? "Wait until " + local_time(concern.until)
                                                         : "Wait";
  say(fmt::format("{}: {}. {}",
                  concern.nodes.empty() ? "cluster" : compress_hostlist(concern.nodes),
                  concern.what, step));
}

}  // namespace

int show_problems(const Names& words, bool json) {
  split_selection(words);
  std::string slurm_error;
  const auto view = read_if_slurm_answers(
      {.all_nodes = true, .reservations = true, .settings = true}, slurm_error);
  const Names nodes = view ? select_nodes(words, *view) : select_without_slurm(words);
  auto concerns = view ? in_slurm(*view, nodes) : by_daemons(nodes, slurm_error);
  const std::string unknown = add_controllers(concerns, nodes);
  if (view) add_dead_daemons(concerns, *view, nodes);
  if (!unknown.empty()) {
    concerns.push_back({{},
                        "not-watched",
                        "cannot tell whether the trays are protected: " + unknown,
                        "systemctl status sharedioctld"});
  }
  add_rolls(concerns);
  std::ranges::stable_sort(concerns, {}, [](const Concern& one) { return one.next.empty(); });
  Json listed = Json::array();
  for (const auto& concern : concerns) {
    if (!json) print_concern(concern);
    listed.push_back({{"nodes", concern.nodes},
                      {"code", concern.code},
                      {"what", concern.what},
                      {"needs_person", !concern.next.empty()},
                      {"next", concern.next.empty() ? Json() : Json(concern.next)},
                      {"until", concern.until}});
  }
  if (json) {
    print_json({{"version", message_version},
                {"problems", std::move(listed)},
                {"controller_error", unknown.empty() ? Json() : Json(unknown)}});
  } else if (concerns.empty()) {
    say("Every tray is at work.");
  }
  return !concerns.empty() && !concerns.front().next.empty() ? exit_fault : exit_ok;
}

}  // namespace sharedio
