// sharedio power on|off|cycle
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/cli/changing.h"
#include "common/cli/outage/give_back.h"
#include "common/cli/outage/outage.h"
#include "common/cli/outage/power_nodes.h"
#include "common/cli/outage/pulse.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/drain.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/runner/off_watch.h"
#include "common/runner/patience.h"
#include "common/runner/power_order.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

struct PowerOptions : OutageOptions {
  std::string action;
  Names nodes;
};

using Failures = std::map<std::string, std::string>;  // Why, by node.

// Rewrites the reason of those nodes that are drained for power, to say how each stands.
void restate_power(const Names& nodes, const std::string& state, const Failures& failures = {}) {
  if (nodes.empty()) return;
  Changes changes;
  const SlurmView view = read_slurm({.nodes = nodes});
  for (const auto& node : view.nodes) {
    auto own = record_of(node);
    if (!own || own->cause != Cause::power) continue;
    const bool has_failed = failures.contains(node.name);
    own->stage = has_failed ? Stage::failed : Stage::waiting;
    own->text = fmt::format("{}: {} {}", headline_of(*own), node.name,
                            has_failed ? failures.at(node.name) : state);
    append(changes, show_record(node, *own));
  }
  change_slurm(based_on(view, std::move(changes)));
}

// One text for each tray. A client's failure counts before its host's, which follows from it.
std::map<std::string, std::string> by_tray(const Failures& failures) {
  std::map<std::string, std::string> texts;
  for (const auto& [node, why] : failures) {
    const std::string host = config().tray_of(node).adapter_host(node);
    if (node != host || !texts.contains(host))
      texts[host] = fmt::format("is out, and {} has {}", node, why);
  }
  return texts;
}

// Slurm would take these boots for crashes.
void expect_boots(const Names& nodes, const SlurmView& addresses) {
  const Settings& settings = config().settings;
  const auto presence = presence_of(settings, nodes, addresses);
  const SlurmView view = read_slurm({.nodes = nodes});
  Changes changes;
  for (const auto& node : view.nodes) {
    const bool is_dark = presence.at(node.name) == Presence::dark;
    // Power saving may be about to switch it off.
    if (!is_dark && !node.powered_down) continue;
    const bool is_host = config().tray_of(node.name).lends_adapter(node.name);
    if (is_host) changes.push_back(put_claims(node.name, {start_of(node, settings)}));
    if (is_dark || !is_host) append(changes, expect_boot(node, now().wall));
  }
  change_slurm(based_on(view, std::move(changes)));
}

class PowerCommand {
 public:
  explicit PowerCommand(const PowerOptions& options) : options_(options) {}

  int run() {
    const Names named = select();
    book_.emplace(options_.action == "on" ? named : with_dependants(named),
                  "power " + options_.action, options_.reason, options_.dry_run);
    return book_->during([&] { return switch_named(named); });
  }

 private:
  int switch_named(const Names& named) {
    catch_interrupts();
    Names to_start = named;
    if (options_.action != "on") to_start = power_off(with_dependants(named));
    if (options_.action != "off" && !to_start.empty()) {
      if (interrupted()) {
        say(fmt::format("{0} stays off until: sharedio power on {0}", compress_hostlist(to_start)));
      } else {
        power_on(to_start);
      }
    }
    // Those that have failed have ended already.
    if (!interrupted()) book_->note(has_returned_ ? "done" : "switched on, but not back yet", true);
    return ok_ && !interrupted() ? exit_ok : exit_fault;
  }

  // Nothing if Slurm does not answer, and --force lets us do without it.
  std::optional<SlurmView> read(const SlurmQuery& query) const {
    try {
      return read_slurm(query);
    } catch (const std::exception& error) {
      if (!options_.force) throw;
      log("{}. Going on without Slurm{}.", error.what(),
          options_.action == "on" ? "" : ": jobs on nodes that go off will die");
      return std::nullopt;
    }
  }

  Names select() {
    split_selection(options_.nodes);
    cluster_ = read({.all_nodes = true, .settings = true});
    return cluster_ ? select_nodes(options_.nodes, *cluster_)
                    : select_without_slurm(options_.nodes);
  }

  // Whether the nodes may go off. --force passes over a Slurm that is down, but not its refusal.
  bool claim(ClaimRunner& runner, const Names& nodes) {
    try {
      if (!cluster_ || take_out(runner, options_, book_.value()) == Taken::out || options_.dry_run)
        return true;
    } catch (const std::exception&) {
      if (!options_.force || read({.settings = true})) throw;
      cluster_.reset();
      return true;
    }
    runner.end();
    give_back({.nodes = nodes,
               .ends = [&](const Claim& claim) { return runner.owns(claim); },
               .ended = true,
               .untouched = true,
               .wait = 5s});
    say("Nothing was powered off.");
    book_.value().note(interrupted() ? "cancelled" : "timed out", true);
    return false;
  }

  // Returns the words for the reason of each node that has failed.
  Failures switch_nodes(const Names& nodes, bool on) {
    const char* word = on ? "on" : "off";
    if (options_.dry_run) {
      const std::set<std::string> among(nodes.begin(), nodes.end());
      std::map<bool, Names> by_wait;
      for (const auto& node : nodes) {
        const auto is_switched = [&](const std::string& name) { return among.contains(name); };
        by_wait[std::ranges::any_of(switched_before(config(), node, on), is_switched)].push_back(
            node);
      }
      for (const auto& group : by_wait) {
        say(fmt::format("Would power {} {}", word, compress_hostlist(group.second)));
      }
      return {};
    }
    const auto announce = [&](const Names& started) {
      say(fmt::format("Powering {} {}", word, compress_hostlist(started)));
    };
    Failures failures = switch_in_order(config(), {.nodes = nodes,
                                                   .on = on,
                                                   .addresses = cluster_.value_or(SlurmView{}),
                                                   .announce = announce,
                                                   .gives_up = interrupted});
    std::map<std::string, Names> by_cause;
    for (auto& [node, why] : failures) {
      by_cause[why].push_back(node);
      // A tray has one entry, and a client that only waits for its host is not the news.
      const std::string host = config().tray_of(node).adapter_host(node);
      if (!on || node == host || !failures.contains(host))
        book_.value().note(node, fmt::format("failed to power {} {}: {}", word, node, why), true);
      why = fmt::format("failed to power {} ({}), {}", word, without_slurms_marks(why),
                        by_whom(options_.reason));
    }
    for (const auto& [why, failed] : by_cause) {
      log("{} failed to power {}: {}", compress_hostlist(failed), word, why);
    }
    // A plain `service end` would also end a colleague's repair.
    if (!failures.empty())
      log("they stay drained until: sharedio power on{}",
          on ? "" : ", or service end --keep-repair");
    ok_ = ok_ && failures.empty();
    return failures;
  }

  // Slurm may have gone, or come back, while the nodes were switched.
  void tell_slurm(const std::function<void()>& action) {
    try {
      options_.force ? until_written(action) : despite_absence(action);
    } catch (const std::exception& error) {
      log("{}. So Slurm does not know what was switched: run this again once it answers.",
          error.what());
      ok_ = ok_ && !cluster_;
    }
  }

  // Returns the nodes of the trays in which all went well.
  Names power_off(const Names& nodes) {
    const std::string by = by_whom(options_.reason);
    ClaimRunner runner(config(), nodes, ClaimKind::power, "awaits power-off, " + by,
                       options_.force);
    if (!claim(runner, nodes)) {
      ok_ = false;
      return {};
    }
    Failures failures;
    with_pulse(runner, [&] { failures = switch_nodes(nodes, false); });
    if (options_.dry_run) return nodes;
    tell_slurm([&] {
      runner.leave("is out until: sharedio power on, " + by, by_tray(failures));
      restate_power(nodes, "is powered off " + by, failures);
    });
    Names done;
    std::ranges::copy_if(nodes, std::back_inserter(done), [&](const auto& node) {
      return std::ranges::none_of(config().tray_of(node).nodes(),
                                  [&](auto& name) { return failures.contains(name); });
    });
    return done;
  }

  void power_on(const Names& named) {
    const Names nodes = needed_for(named, cluster_);
    Pulses pulses;
    if (cluster_ && !options_.dry_run) {
      tell_slurm([&] {
        if (!options_.force) pulses = take_pulses(whole_trays(nodes), {ClaimKind::power});
        if (!pulses.live.empty()) return;
        restate_power(nodes, "awaits power-on, " + by_whom(options_.reason));
        expect_boots(nodes, *cluster_);
      });
    }
    if (!pulses.live.empty()) {
      throw std::runtime_error("a power-off still runs on " + pulses.where() +
                               ". Let it end, or stop it.");
    }
    const Failures failures = switch_nodes(nodes, true);
    Names started;
    Names failed;
    for (const auto& node : nodes) (failures.contains(node) ? failed : started).push_back(node);
    tell_slurm([&] {
      restate_power(failed, "", failures);
      const auto is_power = [&](const Claim& claim) {
        return claim.kind == ClaimKind::power && (options_.force || pulses.is_idle(claim));
      };
      const GivenBack given = give_back({.nodes = started,
                                         .ends = is_power,
                                         .booting = true,
                                         .dry_run = options_.dry_run,
                                         .wait = config().settings.host_boot_time});
      has_returned_ = given.returned;
      ok_ = ok_ && given.returned;
    });
  }

  const PowerOptions& options_;
  std::optional<SlurmView> cluster_;  // As at the start. Nothing once we do without Slurm.
  std::optional<Logbook> book_;
  bool has_returned_ = true;
  bool ok_ = true;
};

int power(const PowerOptions& options) {
  const Settings& settings = config().settings;
  const bool offs = options.action != "on";
  const bool ons = options.action != "off";
  if (offs) options.check();
  if (!options.dry_run) require_enforce_mode();
  if ((offs && settings.power_off_command.empty()) || (ons && settings.power_on_command.empty())) {
    throw InputError(config_path() + " needs PowerOnCommand and PowerOffCommand for this");
  }
  return PowerCommand(options).run();
}

const Registration power_command(
    "power", "Switch nodes with the site's BMC command: clients off first, hosts on first",
    [](Command command) {
      auto& options = command.options<PowerOptions>();
      command.add_choice("action", options.action, {"on", "off", "cycle"}, "What to do",
                         Command::Need::required);
      command.add("nodes", options.nodes, "Host lists, partitions or ALL", Command::Need::required);
      options.add_to(command);
      command.action([&options] { return power(options); });
    });

}  // namespace
}  // namespace sharedio
