// sharediod: one per node. Each thread has one thing that may block, so that none waits for
// another's: sysfs, Slurm, munge, or the callers on the socket. This one waits for signals.
#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/arguments/command.h"
#include "common/config/own_name.h"
#include "common/fabric/sysfs.h"
#include "common/features/equipment.h"
#include "common/features/features.h"
#include "common/ipc/socket.h"
#include "common/os/descriptor.h"
#include "common/os/hardware.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/signer.h"
#include "common/runner/cache.h"
#include "common/runner/perform.h"
#include "common/server/notify.h"
#include "common/server/threads.h"
#include "daemon/sharediod/conversations.h"
#include "daemon/sharediod/health_monitor.h"
#include "daemon/sharediod/port_watcher.h"
#include "daemon/sharediod/reporter.h"
#include "daemon/sharediod/shutdown.h"
#include "daemon/sharediod/worker.h"

namespace sharedio {
namespace {

struct Options {
  std::string config = default_config_path;
  std::string sysfs = default_sysfs;
};

Descriptor lock_run_directory() {
  ::mkdir(run_directory, 0755);
  ::chmod(run_directory, 0755);
  const std::string path = fmt::format("{}/lock", run_directory);
  Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open " + path);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    throw std::runtime_error("another sharediod holds " + path);
  }
  return lock;
}

void report_ports(SharedState& shared, HealthMonitor& monitor, const PortWatcher& watcher,
                  const Names& dropped) {
  shared.change([&](State& state) {
    if (watcher.hears_events() != std::exchange(state.hears_events, watcher.hears_events())) {
      log("{}", state.hears_events ? "listening to port events" : "reading the ports every second");
    }
    monitor.on_ports(state, watcher.ports(), dropped);
    state.agent.on_ports(watcher.ports(), dropped, now());
  });
}

[[noreturn]] void obey_signals(SharedState& shared, HealthMonitor& monitor,
                               const Signals& signals) {
  while (signals.await_reload()) {
    shared.change([](State& state) {
      reload(state, std::string(state.config.node));
      if (state.config_error.empty()) log("reloaded {}", state.config_path);
    });
    monitor.on_reload();
  }
  try {
    warn_clients_of_shutdown(shared);
  } catch (const std::exception& error) {
    log("cannot tell whether the system is stopping: {}", error.what());
  }
  flush_reports(shared, 2s);
  // Under the lock, so that the cache is not in the middle of a write.
  shared.read([](const State&) {
    ::unlink(socket_path);
    std::_Exit(exit_ok);
  });
  std::_Exit(exit_ok);
}

int serve(const Options& options) {
  ::mallopt(M_ARENA_MAX, 1);
  const Signals signals;

  const NodeConfig config = [whole = load_config(options.config)] {
    return whole.for_node(own_name(whole));
  }();
  const Signer usable(config.settings);
  ::malloc_trim(0);
  const Descriptor lock = lock_run_directory();
  const std::string boot = boot_id();
  Memory memory = load_memory(cache_path, boot_tag(boot));
  memory.refused = std::max(memory.refused, load_refusal(refusal_path));
  SharedState shared(
      {.config_path = options.config,
       .config = config,
       .boot_id = boot,
       .cpuinfo = read_cpuinfo(),
       .equipment = equipment_features(read_pci_devices(), read_meminfo(), count_processors()),
       .agent = Agent(rules_for(config), memory),
       .started = now().wall,
       .diary = load_diary(memory.boot)},
      cache_path);
  log("starting on {}{}", config.node,
      config.settings.mode == Mode::observe ? ", in observe mode" : "");

  PortWatcher watcher(options.sysfs, [&] {
    return shared.read([](const State& state) { return state.config.ports.value_or(Names()); });
  });
  HealthMonitor monitor(shared, options.sysfs);
  report_ports(shared, monitor, watcher, {});
  LineServer network(config.settings.port, [&](int) { return remote_conversation(shared); });
  LineServer socket(socket_path, [&](int fd) { return local_conversation(shared, fd); });
  if (const auto interval = watchdog_interval()) {
    socket.every(*interval,
                 [&] { shared.read([](const State&) { notify_systemd("WATCHDOG=1"); }); });
  }

  start_thread([&] { socket.run(); });
  start_thread([&] { network.run(); });
  start_thread([&] { work(shared); });
  start_thread([&] { monitor.run(); });
  start_thread([&] { report_to_controller(shared); });
  start_thread([&] { inhibit_while_clients_work(shared); });
  start_thread([&] {
    for (;;) {
      const Names dropped = watcher.wait();
      report_ports(shared, monitor, watcher, dropped);
    }
  });
  notify_systemd("READY=1");
  obey_signals(shared, monitor, signals);
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  using namespace sharedio;
  return Command::main(argc, argv,
                       "Watches this node's link and its partner, and makes their reboots safe.",
                       [](Command program) {
                         auto& options = program.options<Options>();
                         program.add("--config", options.config, "The configuration file");
                         program.add("--sysfs", options.sysfs,
                                     "The directory that stands for /sys/class/infiniband");
                         program.action([&options] { return serve(options); });
                       });
}
