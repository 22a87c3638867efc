#include "plugin/power_saving/start_hosts.h"

#include <algorithm>
#include <utility>

#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/runner/site_command.h"
#include "common/slurm/slurm.h"
#include "plugin/power_saving/keep_out.h"
#include "plugin/power_saving/power_seal.h"

namespace sharedio {
namespace {

// Each wave of clients costs a reading of Slurm, and a call of the site's command.
constexpr Duration wave_interval = 5s;

// Its daemon has run, and has taken our start off. Or another command has switched it on.
bool has_started(const Node& host, const Claim& start, const Claim& seal, const Node& planned) {
  const auto is_new = [&](const Claim& claim) {
    return claim.is_start() && !claim.sealed() && claim.id != start.id &&
           !find_claim(planned.claims, claim.id);
  };
  return (find_claim(host.claims, seal.id) && !find_claim(host.claims, start.id)) ||
         std::ranges::any_of(host.claims, is_new);
}

// Returns the hosts that have been taken out meanwhile, and get no power.
Names resume_sealed(const Config& config, const HostStart& start, TrayClaims seals,
                    const SlurmView& planned) {
  Names out;
  if (start.cold.empty()) return out;
  const auto still_off = [&](Names off, const SlurmView& view, const Sealer& called) {
    for (const auto& node : view.nodes) {
      const std::string host = config.tray_of(node.name).host;
      const bool is_up =
          node.name == host &&
          (called.answers().at(host).peers.contains(host) || !node.may_be_off() ||
           has_started(node, seals.at(host).back(), seals.at(host).front(), *planned.find(host)));
      if ((is_up || node.runs_jobs()) && std::erase(off, host) > 0)
        log("{} runs after all, and is left alone", host);
      if (node.name == host && is_taken_out_since(node, *planned.find(host), host) &&
          std::erase(off, host) > 0)
        out.push_back(host);
    }
    return off;
  };
  const Names off = await_seals(config, seals, planned, still_off);
  const WallTime began = before_any_boot();
  const auto settle = [&](const std::string& failure) {
    for (auto& [host, own] : seals) {
      if (!failure.empty()) own.front().text = failed_start + printable(failure, 200);
      own =
          contains(out, host)
              ? ending(own, &Claim::live)
              : Claims{moved(own.front(),
                             contains(off, host) ? ClaimStage::sealed : ClaimStage::ended, began)};
    }
    write_patiently(seals);
  };
  try {
    run_for_list("ResumeCommand", config.settings.resume_command, off, config.settings,
                 start.features);
  } catch (const std::exception& error) {
    settle(error.what());
    throw;
  }
  settle("");
  return out;
}

// A daemon of 0.1.0 knows no claim, so it gets a record instead.
void excuse_old_host(const std::string& name, const Settings& settings) {
  const SlurmView view = read_patiently({name});
  for (const auto& host : view.nodes) {
    Changes changes = host.powered_down ? expect_boot(host, {}) : Changes();
    changes.push_back(drop_claims(name, ending(host.claims, &Claim::is_start)));
    with_patience([&] { change_slurm(changes); });
  }
  hint(settings, {name}, view);
}

}  // namespace

void start_hosts(const Config& config, const HostStart& start, const SlurmView& planned) {
  const Settings& settings = config.settings;
  Names hosts = start.cold;
  hosts.insert(hosts.end(), start.dark.begin(), start.dark.end());
  if (hosts.empty()) return;
  const SlurmView view = read_patiently(nodes_of(config.trays_of(hosts)));
  TrayClaims starts;
  TrayClaims seals;
  TrayClaims both;
  for (const auto& node : view.nodes) {
    if (!contains(hosts, node.name)) continue;
    both[node.name] = starts[node.name] = {start_of(node, settings)};
    if (!contains(start.cold, node.name)) continue;
    both[node.name] = seals[node.name] = {power_seal(settings, true), starts[node.name].front()};
  }
  write_patiently(both);
  // Slurm erases the reason of a host that it has not asked for. Any other stays open for jobs.
  Changes keeping;
  for (const auto& node : view.nodes) {
    if (starts.contains(node.name) && node.drained())
      append(keeping, expect_boot(node, now().wall));
  }
  perform(Write{based_on(view, std::move(keeping))});
  Names out;
  together({[&] { out = resume_sealed(config, start, seals, planned); },
            [&] { switch_power(settings, start.dark, true); }});
  std::erase_if(hosts, [&](const std::string& host) { return contains(out, host); });
  refuse_to_wake(config, out);

  Names up;
  Uptime next_wave{};
  // Each is told of its start, which a crash of slurmctld may have lost.
  for (const Uptime give_up = now().uptime + start.limit; !hosts.empty(); sleep_for(500ms)) {
    std::vector<Tray> alone;
    for (const auto& host : hosts) alone.push_back({.host = host});
    for (const auto& [host, peer] : deliver_claims(settings, alone, starts, view).peers) {
      std::erase(hosts, host);
      up.push_back(host);
      if (!peer.claims) excuse_old_host(host, settings);
    }
    if (hosts.empty() || now().uptime >= give_up) break;
    if (up.empty() || now().uptime < next_wave) continue;
    start.on_early(std::exchange(up, {}));
    next_wave = now().uptime + wave_interval;
  }
  if (!hosts.empty())
    log("{} is not up yet; its clients cannot wait longer", compress_hostlist(hosts));
}

}  // namespace sharedio
