// sharedio-suspend: Slurm's SuspendProgram. Slurm takes a node for powered down whatever this does,
// so a host whose client is awake is simply left running, and goes off with the last client.
#include <fcntl.h>
#include <sys/file.h>

#include <unordered_set>

#include "common/os/descriptor.h"
#include "common/slurm/slurm.h"
#include "plugin/power_saving/program.h"

namespace sharedio {
namespace {

int suspend(const PowerCall& call) {
  const Config config = load_config(call.config_path);
  const Settings& settings = config.settings;
  const Names named = expand_hostlist(call.hostlist);
  const auto power_off = [&](const Names& nodes) {
    call.run("SuspendCommand", settings.suspend_command, nodes, settings);
  };
  // One at a time: a host must not go off while another run is still switching its client off.
  const Descriptor lock(::open(call.config_path.c_str(), O_RDONLY | O_CLOEXEC));
  ::flock(lock.get(), LOCK_EX);

  auto trays = config.trays_of(named);
  std::erase_if(trays, [](const Tray& tray) { return !tray.shares_adapter(); });
  std::unordered_set<std::string> hosts;
  for (const auto& tray : trays) hosts.insert(tray.host);
  if (settings.mode == Mode::observe) {
    log("observe: would keep a host on while one of its clients is awake");
    return power_off(named), exit_ok;
  }
  Names others;
  std::ranges::copy_if(named, std::back_inserter(others),
                       [&](auto& node) { return !hosts.contains(node); });
  power_off(others);
  if (trays.empty()) return exit_ok;

  // Read only now, and Slurm has marked every node of this call already.
  const SlurmView view = read_slurm({.nodes = nodes_of(trays)});
  const NodeIndex nodes = index_nodes(view);
  const auto sleeps = [&](const std::string& name) {
    return nodes.contains(name) && nodes.at(name)->powered_down && !nodes.at(name)->allocated;
  };
  Names unneeded;
  for (const auto& tray : trays) {
    if (std::ranges::all_of(tray.nodes(), sleeps)) {
      unneeded.push_back(tray.host);
    } else if (sleeps(tray.host)) {
      log("{} stays on: a client of it is awake", tray.host);
    }
  }
  power_off(unneeded);
  return exit_ok;
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  return sharedio::power_saving_main(
      argc, argv, "Slurm's SuspendProgram: keeps a host on while a client is awake.",
      sharedio::suspend);
}
