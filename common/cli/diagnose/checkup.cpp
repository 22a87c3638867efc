#include "common/cli/diagnose/checkup.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <thread>

#include "common/cli/diagnose/fabric_checkup.h"
#include "common/cli/diagnose/launch_proof.h"
#include "common/cli/gather.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/config/own_name.h"
#include "common/controller/installation.h"
#include "common/controller/messages.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/health/diagnosis.h"
#include "common/ipc/socket.h"
#include "common/os/machine.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

class Doctor {
 public:
  explicit Doctor(const CheckupOptions& options) : options_(options) {
    const WallTime began = now().wall;
    const bool own_tree = options.sysfs != default_sysfs;
    read_config();
    const bool has_slurm = !options.local && !own_tree && read_cluster();
    // A login node or the controller has nothing of its own to look at.
    const bool outside = has_slurm && view_.find(own_name(config_)) == nullptr &&
                         !std::filesystem::exists(run_directory) && options.watch == 0;
    if (!options.nodes.empty() || outside) {
      visit(select_nodes(options.nodes.empty() ? Names{"ALL"} : options.nodes, view_));
    }
    if (options.nodes.empty() && (!outside || !list_directory(options.sysfs).empty())) {
      look_here(own_tree, outside);
      if (has_slurm && !outside) visit_partners();
    }

    // A partner that has missed a daemon adds nothing to the finding about that daemon.
    for (auto& history : checkup.nodes) {
      std::erase_if(history.silent_partners,
                    [this](const std::string& node) { return reported_silent_.contains(node); });
    }

    const WallTime time = now().wall;
    const WallTime since = time - std::chrono::days(options.days);
    look_back(since, !options.local && !own_tree);
    for (const auto& node : view_.nodes) {
      if (node.not_responding && !node.reboot_issued && !briefs_.contains(node.name))
        dark_.insert(node.name);
    }
    const Examination examination{config_, checkup.nodes, view_, time, since, dark_};
    if (has_config_) add(examine_protection(config_, briefs_));
    note_unheard();
    add(examine_links(examination));
    if (!options.links_only) add(examine_managers(examination));
    add(examine_adapters(examination));
    if (checkup.site && options.proves_launches)
      prove_launch_check(checkup, config_, view_, began, options.tries_jobs);
    note_unlisted_managers();
    if (!options.local && !own_tree && !options.no_fabric) {
      examine_fabric(checkup, config_,
                     options.nodes.empty() ? Names() : select_nodes(options.nodes, view_),
                     has_slurm);
    }
    checkup.findings = in_order(std::move(checkup.findings));
    checkup.settings = config_.settings;
    checkup.addresses = std::move(view_);
  }

  Checkup checkup;

 private:
  void add(Findings more) { std::ranges::move(more, std::back_inserter(checkup.findings)); }

  // The hardware is worth examining whatever the file says.
  void read_config() {
    try {
      config_ = config_or_none();
      has_config_ = std::filesystem::exists(config_path());
    } catch (const InputError& error) {
      add({{"config",
            Severity::fault,
            {},
            error.what(),
            "a daemon that starts now cannot read its configuration",
            "mend the file"}});
    }
  }

  bool read_cluster() {
    try {
      view_ = read_slurm({.all_nodes = true, .settings = true});
      Site& site = checkup.site.emplace(read_site(config_.settings));
      site.power_saving = view_.settings && view_.settings->power_saving;
      add(examine_site(site, config_));
    } catch (const std::exception& error) {
      if (!options_.nodes.empty() && !view_.settings) throw;
      checkup.skipped.push_back(fmt::format("Slurm's settings: {}", error.what()));
    }
    return view_.settings.has_value();
  }

  // Returns the nodes that are silent, each with the cause.
  std::map<std::string, std::string> gather(const Names& nodes) {
    Gathered gathered = ask_nodes(config_, nodes, view_);
    std::ranges::move(gathered.nodes, std::back_inserter(checkup.nodes));
    briefs_.merge(gathered.briefs);
    dark_.insert(gathered.dark.begin(), gathered.dark.end());
    for (const auto& entry : gathered.silent) checkup.silent.push_back(entry.first);
    return gathered.silent;
  }

  void look_back(WallTime since, bool asks_controller) {
    Names cut;
    const std::string error =
        asks_controller ? add_stored_events(config_, checkup.nodes, since, cut) : "";
    if (!error.empty()) checkup.skipped.push_back("earlier boots: " + error);
    for (const auto& history : checkup.nodes) {
      if (history.since != WallTime{})
        checkup.seen_since[history.node] = std::max({history.since, history.repaired, since});
    }
  }

  void note_unheard() {
    for (const auto& [node, brief] :
         config_.settings.controller.host.empty() ? Briefs() : briefs_) {
      if (brief.unheard.empty()) continue;
      add({{"not-reporting",
            Severity::note,
            {node},
            "its events do not reach sharedioctld",
            brief.unheard,
            "mend that before the node reboots, which erases them"}});
    }
  }

  void visit(Names nodes) {
    const NodeIndex index = index_nodes(view_);
    Names off;
    std::erase_if(nodes, [&](const std::string& name) {
      const auto node = index.find(name);
      const bool is_off =
          node != index.end() && (node->second->powered_down || node->second->future);
      if (is_off) off.push_back(name);
      return is_off;
    });
    if (!off.empty()) checkup.skipped.push_back(compress_hostlist(off) + ": powered down");
    for (const auto& [node, cause] : gather(nodes)) {
      reported_silent_.insert(node);
      add({{"daemon-unreachable",
            Severity::warning,
            {node},
            "sharediod does not answer: " + cause,
            "the node is off, the daemon is not running or does not know its name in Slurm, a "
            "firewall blocks it, or the keys differ",
            fmt::format("run sharedio status and sharedio doctor on the node; open TCP port {}",
                        config_.settings.port)}});
    }
  }

  void note_unlisted_managers() {
    const auto is_unlisted = [](const History& history) {
      return std::ranges::any_of(history.ports, [](const PortHistory& port) {
        return port.survey.answers == true && port.survey.managers.empty();
      });
    };
    if (std::ranges::any_of(checkup.nodes, is_unlisted)) {
      checkup.skipped.emplace_back(
          "which managers run: the master answers, but lists none, as with "
          "sa_enhanced_trust_model");
    }
  }

  void visit_partners() {
    Names partners = config_.tray_of(checkup.nodes.front().node).nodes();
    std::erase(partners, checkup.nodes.front().node);
    Names silent;
    for (const auto& entry : gather(partners)) silent.push_back(entry.first);
    checkup.nodes.front().silent_partners = std::move(silent);
  }

  void look_here(bool own_tree, bool outside) {
    History history;
    try {
      if (!own_tree && !outside) {
        const Json reply = ask_daemon({{"op", "health"}});
        reply.get_to(history);
        if (reply.contains("brief") && !options_.links_only)
          reply.at("brief").get_to(briefs_[history.node]);
      }
    } catch (const std::exception& error) {
      checkup.skipped.push_back(fmt::format("the history: {}", error.what()));
      if (!config_.tray_of(own_name(config_)).clients.empty()) {
        reported_silent_.insert(own_name(config_));
        add({{"daemon-down",
              Severity::warning,
              {own_name(config_)},
              "sharediod is not running",
              "the node neither drains for a lost link nor takes part in safe reboots",
              "systemctl start sharediod"}});
      }
    }
    const bool asks_manager = !own_tree && !options_.links_only;
    std::string why_not = observe(history, config_, options_.sysfs, asks_manager);
    if (options_.watch > 0) {
      std::this_thread::sleep_for(std::chrono::seconds(options_.watch));
      why_not = observe(history, config_, options_.sysfs, asks_manager);
    }
    if (!why_not.empty()) checkup.skipped.push_back("the subnet managers: " + why_not);
    checkup.nodes.push_back(std::move(history));
  }

  const CheckupOptions& options_;
  Config config_;
  bool has_config_ = false;
  Briefs briefs_;
  std::set<std::string> dark_;
  SlurmView view_;
  std::set<std::string> reported_silent_;
};

std::string describe_reach(const std::map<std::string, WallTime>& since) {
  const auto [first, last] =
      std::ranges::minmax_element(since, {}, [](auto& entry) { return entry.second; });
  Names later;
  for (const auto& [node, time] : since) {
    if (time > first->second + 1h) later.push_back(node);
  }
  if (later.empty()) return "Drops are known since " + local_time(last->second) + ".";
  return fmt::format("Drops are known since {}, but on {} for less, and at least since {}.",
                     local_time(first->second), printable(compress_hostlist(later), 200),
                     local_time(last->second));
}

}  // namespace

Checkup run_checkup(const CheckupOptions& options) {
  require_sysfs(options.sysfs);
  split_selection(options.nodes);
  if (!options.nodes.empty() &&
      (options.local || options.watch > 0 || options.sysfs != default_sysfs)) {
    throw InputError("--local, --check, --watch and --sysfs are for this node, and take no nodes");
  }
  if (options.tries_jobs && (options.local || options.sysfs != default_sysfs))
    throw InputError("--try-job needs Slurm, so it goes with none of --local, --check and --sysfs");
  return Doctor(options).checkup;
}

std::string format_checkup(const Checkup& checkup) {
  std::string text;
  const auto line = [&](const std::string& words) { text += printable(words) + "\n"; };
  for (const auto& finding : checkup.findings) {
    line(fmt::format("{}: {}{}{}", name_of(finding.severity), compress_hostlist(finding.nodes),
                     finding.nodes.empty() ? "" : ": ", finding.seen));
    for (const auto& coincidence : finding.coincidences) line("    " + coincidence.text);
    line("  Likely cause: " + finding.cause);
    line("  Next step: " + finding.next);
  }
  if (!checkup.launch_checked.empty())
    line("The launch check runs on " + compress_hostlist(checkup.launch_checked) + ".");
  if (!checkup.seen_since.empty()) line(describe_reach(checkup.seen_since));
  for (const auto& skipped : checkup.skipped) line("Not examined: " + skipped);
  if (checkup.findings.empty()) {
    line(fmt::format("No findings on {} node{}.", checkup.nodes.size(),
                     checkup.nodes.size() == 1 ? "" : "s"));
  }
  return text;
}

SHAREDIO_JSON(Coincidence, with, count, of, text)

Json checkup_json(const Checkup& checkup) {
  Json findings = Json::array();
  for (const auto& finding : checkup.findings) {
    findings.push_back({{"code", finding.code},
                        {"severity", name_of(finding.severity)},
                        {"nodes", finding.nodes},
                        {"seen", finding.seen},
                        {"coincidences", finding.coincidences},
                        {"cause", finding.cause},
                        {"next", finding.next}});
  }
  Names nodes;
  for (const auto& history : checkup.nodes) nodes.push_back(history.node);
  return {{"findings", std::move(findings)},
          {"examined", nodes},
          {"launch_checked", checkup.launch_checked},
          {"seen_since", checkup.seen_since},
          {"skipped", checkup.skipped}};
}

}  // namespace sharedio
