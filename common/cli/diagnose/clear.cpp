// sharedio clear
#include <fmt/core.h>
#include <unistd.h>

#include "common/cli/logbook.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/controller/client.h"
#include "common/controller/messages.h"
#include "common/core/hold.h"
#include "common/core/hostlist.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/call.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr Duration release_patience = 10s;

struct ClearOptions {
  Names nodes;
  std::string reason;
  bool dry_run = false;
};

// It tells each node that is off when that next starts. Returns why it could not be told.
std::string tell_controller(const Names& nodes, WallTime time) try {
  for (auto waiting = nodes; !waiting.empty();) {
    std::ptrdiff_t room = max_report_size;
    ask_controller(config().settings,
                   {{"op", "clear"}, {"nodes", take_what_fits(waiting, room)}, {"time", time}});
  }
  return {};
} catch (const std::exception& error) {
  return error.what();
}

void await_release(const Names& nodes) {
  const Uptime give_up = now().uptime + release_patience;
  const auto is_unfit = [](const Node& node) {
    return record_of(node).value_or(Record()).cause == Cause::health;
  };
  SlurmView view = read_slurm({.nodes = nodes});
  while (std::ranges::any_of(view.nodes, is_unfit) && now().uptime < give_up) {
    sleep_for(200ms);
    view = read_slurm({.nodes = nodes});
  }
  for (const auto& node : view.nodes) {
    if (!node.drained() && !node.down) continue;
    const std::string text = record_of(node).value_or(Record()).text;
    say(fmt::format("{} {}: {}", node.name, is_unfit(node) ? "is still drained" : "stays out",
                    text.empty() ? node.reason : text));
  }
}

int clear(const ClearOptions& options) {
  const Settings& settings = config().settings;
  const Selected named = select_with_addresses(options.nodes, config());
  // The nodes of a tray have one link between them.
  const Names nodes = nodes_of(adapter_groups(config().trays_of(named.nodes), named.nodes));
  if (options.dry_run) {
    say("Would have the links of " + compress_hostlist(nodes) + " judged afresh.");
    return exit_ok;
  }
  if (::geteuid() != 0) throw std::runtime_error("permission denied: only root may clear a link");
  const WallTime time = now().wall;
  const std::string unheard =
      settings.controller.host.empty() ? "there is no sharedioctld" : tell_controller(nodes, time);
  Names cleared;
  std::map<std::string, Names> silent;
  for (const auto& [node, answer] : ask_daemons(settings, nodes, read_slurm({.nodes = nodes}),
                                                {{"op", "clear"}, {"time", time}}, 3s))
    (answer.error.empty() ? cleared : silent[answer.error]).push_back(node);
  for (const auto& [cause, names] : silent) {
    const std::string list = compress_hostlist(names);
    if (unheard.empty()) {
      say(fmt::format("{} hears of it from sharedioctld, once its daemon answers: {}", list,
                      cause));
    } else {
      log("{} is not cleared: {}; and {}", list, cause, unheard);
    }
  }
  log_deed(unheard.empty() ? nodes : cleared, "clear", options.reason, "judged afresh");
  if (!cleared.empty()) {
    say("Cleared " + compress_hostlist(cleared) + ": drops and errors count from now on.");
    await_release(cleared);
  }
  return silent.empty() || unheard.empty() ? exit_ok : exit_fault;
}

const Registration clear_command(
    "clear", "Say that a link has been repaired, so that it is judged afresh", [](Command command) {
      auto& options = command.options<ClearOptions>();
      command.add("nodes", options.nodes, "Host lists, partitions or ALL", Command::Need::required);
      command.add("--reason", options.reason, "What was repaired, for the log");
      command.add("--dry-run", options.dry_run, "Say what would be done");
      command.action([&options] { return clear(options); });
    });

}  // namespace
}  // namespace sharedio
