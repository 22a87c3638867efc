// sharedio-suspend: Slurm's SuspendProgram. Slurm takes a node for powered down whatever this does,
// so a host whose client is awake is simply left running, and goes off with the last client.

#include <functional>
#include <map>
#include <set>
#include <utility>

#include "common/core/drain.h"
#include "common/os/machine.h"
#include "common/protocol/request_record.h"
#include "common/protocol/seal.h"
#include "common/runner/off_watch.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"
#include "plugin/power_saving/going_off.h"
#include "plugin/power_saving/keep_out.h"
#include "plugin/power_saving/power_seal.h"
#include "plugin/power_saving/program.h"
#include "plugin/power_saving/taken_back.h"

namespace sharedio {
namespace {

class Suspension {
 public:
  Suspension(const Config& config, const PowerCall& call)
      : config_(config), call_(call), going_off_(call.config_path) {}

  int run(const Names& named) {
    auto trays = config_.trays_of(named);
    std::erase_if(trays, [](const Tray& tray) { return !tray.shares_adapter(); });
    Names others;
    Names clients;
    for (const auto& node : named) {
      const Tray tray = config_.tray_of(node);
      if (!tray.lends_adapter(node)) others.push_back(node);
      if (tray.borrows_adapter(node)) clients.push_back(node);
    }
    going_off_.mark(clients);
    const SlurmView view = trays.empty() ? SlurmView() : read(trays);
    pass_on_reasons(named, view);
    spare_busy(others, view);
    std::erase_if(clients, [&](const std::string& node) { return still_on_.contains(node); });
    const Duration limit = run_command(others);
    if (!trays.empty()) see_off(clients, read(trays), limit);
    release(others);
    if (!trays.empty()) switch_hosts_off(std::move(trays));
    see_saved(others);
    restore_reasons();
    return status_;
  }

 private:
  static SlurmView read(const std::vector<Tray>& trays) { return read_patiently(nodes_of(trays)); }

  // A node of a tray may run on for long. If it registers meanwhile, Slurm erases its reason, and
  // its daemon can give back only what it has read.
  void pass_on_reasons(const Names& named, const SlurmView& view) {
    if (call_.dry_run) return;
    Names nodes;
    for (const auto& node : view.nodes) {
      if (!(node.drained() || node.down) || node.reason.empty() || parse_record(node.reason))
        continue;
      if (node.powered_down) reasons_[node.name] = {node.reason, node.hold};
      if (contains(named, node.name)) nodes.push_back(node.name);
    }
    hint(config_.settings, nodes, view);
  }

  // A node that registers on its way off has no daemon left to do that.
  void restore_reasons() const {
    if (reasons_.empty()) return;
    Names names;
    for (const auto& entry : reasons_) names.push_back(entry.first);
    with_patience([&] {
      Changes changes;
      for (const auto& node : read_slurm({.nodes = names}).nodes) {
        // A newer note of ours has the reason, which would look like a drain on top of that.
        const auto& [reason, hold] = reasons_.at(node.name);
        if (!(node.drained() || node.down) || !node.reason.empty() || node.hold != hold) continue;
        changes.push_back({.kind = Change::Kind::set_reason, .node = node.name, .reason = reason});
        changes.back().basis = state_of(node);
      }
      change_slurm(changes);
    });
  }

  void switch_hosts_off(std::vector<Tray> trays) {
    // A run that is still switching a client off comes to its host afterwards.
    std::erase_if(trays, [&](const Tray& tray) { return going_off_.any_marked(tray.clients); });
    for (const auto& tray : trays) going_off_.mark({tray.host});
    SlurmView view = read(trays);
    if (!call_.dry_run) keep_drained(config_, nodes_of(trays), view);
    Names hosts = unneeded_hosts(trays, view);
    if (!hosts.empty() && !call_.dry_run) {
      for (const auto& node : view.nodes) {
        if (contains(hosts, node.name)) seals_[node.name] = {power_seal(config_.settings, false)};
      }
      write_patiently(seals_);
      hosts = await_seals(
          config_, seals_, view,
          [this](const Names& sealed, const SlurmView& later, const Sealer& called) {
            return unneeded_hosts(config_.trays_of(sealed), called.with_stored_claims(later));
          });
    }
    see_off(hosts, view, run_command(hosts));
    for (auto& [host, own] : seals_) {
      own = {moved(own.front(), ClaimStage::ended, now().wall)};
      own.front().left = contains(hosts, host) && !still_on_.contains(host);
    }
    auto untold = publish_seals(view);
    release(hosts);
    hint(config_.settings, to_hint_, view);
    std::erase_if(untold, [&](const Tray& tray) { return seals_.at(tray.host).front().left; });
    keep_telling(config_.settings, untold, seals_, view);
  }

  // Slurm also suspends a drained node, on which a roll's task or a guarded update may run.
  // The roll wakes it again, and after a guard a client's daemon does.
  // And while we waited for slurmctld, it may have woken a node again, or forgotten the suspend.
  void spare_busy(Names& nodes, const SlurmView& addresses) {
    if (nodes.empty()) return;
    const auto trays = config_.trays_of(nodes);
    if (!call_.dry_run) keep_drained(config_, nodes_of(trays), read(trays));
    // A step may run although a crash of slurmctld has lost its seal.
    auto shared = trays;
    std::erase_if(shared, [](const Tray& tray) { return !tray.shares_adapter(); });
    Sealer called;
    // No seal keeps jobs off these nodes, so nothing may wait between this look and the command.
    const SlurmView view = with_patience([&] {
      if (!shared.empty()) called.call(config_.settings, shared, {}, Call::status, addresses);
      return called.with_stored_claims(read_slurm({.nodes = nodes_of(trays)}));
    });
    for (const auto& [host, answers] : called.answers())
      heard_.insert(answers.peers.begin(), answers.peers.end());
    const NodeIndex index = index_nodes(view);
    std::erase_if(nodes, [&](const std::string& node) {
      const auto host = index.find(config_.tray_of(node).adapter_host(node));
      const Claims claims = host != index.end() ? host->second->claims : Claims();
      const auto work = std::ranges::find_if(claims, [&](const Claim& claim) {
        return claim.is_in_steps() || (claim.kind == ClaimKind::guard && claim.sealed());
      });
      const bool is_awake = index.contains(node) && !index.at(node)->powered_down;
      // It may register at any moment, and Slurm then gives it a job.
      const bool has_booted = heard_.contains(node) && heard_.at(node).booted > began_;
      if (work == claims.end() && !is_awake && !has_booted) return false;
      log("{} is left as it is: {}", node,
          work != claims.end() ? describe_claim(*work, host->second->name)
          : is_awake           ? "Slurm does not show it as suspended"
                               : "it has booted since Slurm suspended it");
      going_off_.unmark({node});
      return still_on_.insert(node).second;
    });
  }

  bool is_over(const Record& record, const Node& node, const Node& host) const {
    // The link was back, or after a reset of ours it may have been on its way.
    if (record.cause == Cause::link) {
      return (heard_.contains(node.name) && heard_.at(node.name).link_up_for) ||
             (record.cycled && began_ < node.reason_time + config_.settings.host_boot_time);
    }
    if (record.cause == Cause::host_reset)
      return !host.has_reboot() && !stored_request(host) && !has_reboot_seal(host.claims);
    // Somebody may have switched the node on again since we began.
    return (record.cause == Cause::released && record.since < began_) ||
           (record.cause == Cause::request && record.stage != Stage::failed);
  }

  // Their daemons would have undone our drain once the link was good, and Slurm wakes no drained
  // node. Its next boot serves a request, and it then takes no job without its link in any case.
  void release(const Names& nodes) {
    if (nodes.empty() || call_.dry_run) return;
    const SlurmView shown = with_patience([&] {
      SlurmView view = read_slurm({.nodes = nodes_of(config_.trays_of(nodes))});
      const NodeIndex index = index_nodes(view);
      Changes changes;
      for (const auto& name : nodes) {
        const auto host = index.find(config_.tray_of(name).adapter_host(name));
        if (!index.contains(name) || host == index.end() || still_on_.contains(name)) continue;
        const Node& node = *index.at(name);
        const auto record = record_of(node);
        if (!record || !node.powered_down || node.allocated) continue;
        if (is_over(*record, node, *host->second)) {
          append(changes,
                 let_go(node, *record, without_lapsed(host->second->claims, now().wall), false));
        } else if (record->text.empty() && node.drained()) {
          // Another's reason has replaced ours, and Slurm may erase it before a daemon reads it.
          changes.push_back(put_record(node, *record));
        }
      }
      for (const auto& change : changes) released_.insert(change.node);
      if (!changes.empty()) change_slurm(based_on(view, std::move(changes)));
      return view;
    });
    Names off = nodes;
    std::erase_if(off, [&](const std::string& name) { return still_on_.contains(name); });
    try {
      start_taken_back(config_, std::move(off), shown);
    } catch (const std::exception& error) {
      log_line(error.what());
      status_ = exit_fault;
    }
  }

  // A crash of slurmctld may bring those drains back, or lose the suspend itself, with no daemon
  // awake to see that.
  void see_saved(const Names& switched) {
    if (!call_.dry_run) released_.insert(switched.begin(), switched.end());
    for (const auto& [host, own] : seals_) {
      if (own.front().left) released_.insert(host);
    }
    while (!released_.empty()) {
      sleep_for(state_save_delay);
      const SlurmView view = with_patience([] { return read_slurm({.settings = true}); });
      const auto nodes = std::exchange(released_, {});
      if (view.settings.value().controller_started >= began_) release({nodes.begin(), nodes.end()});
    }
  }

  // Returns the trays whose host has not heard.
  std::vector<Tray> publish_seals(const SlurmView& addresses) const {
    if (seals_.empty()) return {};
    Names hosts;
    for (const auto& [host, seal] : seals_) hosts.push_back(host);
    write_patiently(seals_);
    return tell_hosts(config_.settings, config_.trays_of(hosts), seals_, addresses);
  }

  // Returns how long to wait for the nodes. A command that fails may have reached some of them.
  Duration run_command(const Names& nodes) {
    const Settings& settings = config_.settings;
    try {
      call_.run("SuspendCommand", settings.suspend_command, nodes, settings);
      return settings.command_timeout + settings.reset_wait_time;
    } catch (const std::exception& error) {
      log_line(error.what());
      status_ = exit_fault;
      return settings.reset_wait_time;
    }
  }

  void see_off(const Names& nodes, const SlurmView& view, Duration limit) {
    const auto unmark = [&](const std::string& node) { going_off_.unmark({node}); };
    const Names on =
        call_.dry_run ? Names() : await_off(config_.settings, nodes, view, limit, unmark);
    going_off_.unmark(nodes);
    if (!nodes.empty()) restore_reasons();
    if (on.empty()) return;
    log("{} did not go off", compress_hostlist(on));
    still_on_.insert(on.begin(), on.end());
    status_ = exit_fault;
  }

  // The other hosts lose their mark.
  Names unneeded_hosts(const std::vector<Tray>& trays, const SlurmView& view) {
    const NodeIndex nodes = index_nodes(view);
    const auto sleeps = [&](const std::string& name) {
      return nodes.contains(name) && nodes.at(name)->powered_down && !nodes.at(name)->allocated &&
             !still_on_.contains(name);
    };
    const auto record_on = [&](const std::string& name) {
      return nodes.contains(name) ? record_of(*nodes.at(name)) : std::nullopt;
    };
    const auto awaits_host = [&](const std::string& name) {
      const auto record = record_on(name);
      return record && (record->cause == Cause::request || record->cause == Cause::host_reset);
    };
    const auto has_record = [&](const std::string& name) { return record_on(name).has_value(); };
    Names hosts;
    for (const auto& tray : trays) {
      const bool has_work = std::ranges::any_of(tray.nodes(), awaits_host);
      if (sleeps(tray.host)) {
        // Slurm also suspends a drained node, which may be in the middle of a flash.
        Claims claims = claims_in_force({}, nullptr, nodes.at(tray.host));
        // Another run may have sealed it at the same moment, and one of us must carry on.
        if (seals_.contains(tray.host)) std::erase_if(claims, std::mem_fn(&Claim::is_start));
        const Claim* seal = seal_on(claims, tray.host);
        if (seal == nullptr && !has_work && std::ranges::all_of(tray.clients, sleeps)) {
          hosts.push_back(tray.host);
          continue;
        }
        log("{} is left as it is: {}", tray.host,
            seal != nullptr ? describe_claim(*seal, tray.host)
            : has_work      ? "its reboot is not over"
                            : "a client of it is awake");
      }
      if (std::ranges::any_of(tray.nodes(), has_record)) to_hint_.push_back(tray.host);
      going_off_.unmark({tray.host});
    }
    return hosts;
  }

  const Config& config_;
  const PowerCall& call_;
  WallTime began_ = now().wall;
  GoingOff going_off_;
  TrayClaims seals_;
  std::map<std::string, Peer> heard_;  // What the daemons said just before their nodes went off.
  std::set<std::string> still_on_;
  std::set<std::string> released_;
  // Those of others, as we found them, each with our note at that time.
  std::map<std::string, std::pair<std::string, std::string>> reasons_;
  Names to_hint_;  // Hosts that have a sleeping client to free.
  int status_ = exit_ok;
};

}  // namespace

int suspend(const PowerCall& call) {
  const Config config = load_config(call.config_path);
  const Names named = expand_hostlist(call.hostlist);
  if (config.settings.mode == Mode::observe) {
    log("observe: would keep a host on while one of its clients is awake");
    call.run("SuspendCommand", config.settings.suspend_command, named, config.settings);
    return exit_ok;
  }
  return Suspension(config, call).run(named);
}

}  // namespace sharedio
