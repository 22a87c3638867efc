// sharedioctld: one for the cluster. It remembers and it watches, and no guarantee depends on it.
#include <malloc.h>

#include <filesystem>

#include "common/arguments/command.h"
#include "common/config/config.h"
#include "common/core/error.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/signer.h"
#include "common/server/notify.h"
#include "common/server/threads.h"
#include "daemon/sharedioctld/desk.h"
#include "daemon/sharedioctld/fabric_watch.h"
#include "daemon/sharedioctld/roll_keeper.h"
#include "daemon/sharedioctld/watch.h"

namespace sharedio {
namespace {

// Each may hold a thread while the disk hangs.
constexpr Capacity max_callers{.connections = 1000, .queues = true};
// Each holds a copy of the page.
constexpr Capacity max_scrapers{.connections = 8};

int serve(const std::string& config_path) {
  ::mallopt(M_ARENA_MAX, 2);
  const Signals signals;
  allow_all_descriptors();
  Config config = load_config(config_path);
  const Signer usable(config.settings);
  const ControllerSettings own = config.settings.controller;
  if (own.port == own.metrics_port)
    throw InputError(config_path + ": ControllerPort and ControllerMetricsPort must differ");
  Store store(own.state_directory);
  Latest<Fleet> fleet({.settings = config.settings});
  Latest<Verdicts> verdicts;
  Callers callers;
  Latest<Leaves> leaves;
  const Desk desk{store, fleet, verdicts, leaves, callers};
  FabricWatch fabric(config_path, store, fleet, leaves);
  Watch watch(config_path, std::move(config), store, fleet, verdicts);

  LineServer requests(
      own.port, [&](int fd) { return signed_conversation(desk, fd); }, max_callers);
  RollKeeper keeper(config_path, fleet);
  std::filesystem::create_directories(std::filesystem::path(controller_socket_path).parent_path());
  LineServer local(controller_socket_path, [&](int fd) { return keeper.converse(fd); });
  std::optional<LineServer> metrics;
  if (own.metrics_port != 0)
    metrics.emplace(
        own.metrics_port, [&](int) { return metrics_conversation(desk); }, max_scrapers);
  if (const auto interval = watchdog_interval())
    requests.every(*interval, [] { notify_systemd("WATCHDOG=1"); });
  log("starting on port {}, with its database in {}", own.port, own.state_directory);
  if (own.host.empty())
    log("{} has no ControllerHost, so nothing is reported to this daemon", config_path);
  start_thread([&] { requests.run(); });
  start_thread([&] { watch.run(); });
  start_thread([&] { local.run(); });
  start_thread([&] { keeper.run(); });
  start_thread([&] { fabric.run(); });
  if (metrics) start_thread([&] { metrics->run(); });
  notify_systemd("READY=1");

  while (signals.await_reload()) watch.begin_round();
  try {
    store.close();
  } catch (const std::exception& error) {
    log_line(error.what());
  }
  std::_Exit(exit_ok);
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  using namespace sharedio;
  return Command::main(argc, argv,
                       "Keeps the log and the links' history, and says when a tray is unprotected.",
                       [](Command program) {
                         auto& config = program.options<std::string>() = default_config_path;
                         program.add("--config", config, "The configuration file");
                         program.action([&config] { return serve(config); });
                       });
}
