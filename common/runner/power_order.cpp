#include "common/runner/power_order.h"

#include <algorithm>
#include <set>

#include "common/os/machine.h"
#include "common/runner/background.h"
#include "common/runner/off_watch.h"
#include "common/runner/perform.h"
#include "common/runner/site_command.h"

namespace sharedio {
namespace {

constexpr Duration power_watch_interval = 500ms;

class PowerOrder {
 public:
  PowerOrder(const Config& config, const PowerRun& run)
      : config_(config), run_(run), unsettled_(run.nodes.begin(), run.nodes.end()) {
    for (const auto& node : run.nodes) waiting_[node] = switched_before(config, node, run.on);
  }

  std::map<std::string, std::string> run() {
    for (; !unsettled_.empty(); sleep_for(Background::poll_interval)) {
      collect_commands();
      start_commands();
      watch();
    }
    return failures_;
  }

 private:
  struct Watched {
    Uptime give_up{};
    OffWatch off;
  };

  void settle(const std::string& node, const std::string& failure) {
    unsettled_.erase(node);
    if (!failure.empty()) failures_[node] = failure;
  }

  void start_commands() {
    Names started;
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
      const std::string& node = entry->first;
      const Names& before = entry->second;
      const auto failed =
          std::ranges::find_if(before, [&](auto& n) { return failures_.contains(n); });
      const bool waits =
          std::ranges::any_of(before, [&](auto& n) { return unsettled_.contains(n); });
      if (run_.gives_up()) {
        settle(node, "the command was interrupted");
      } else if (failed != before.end()) {
        settle(node, run_.on ? "its host " + *failed + " is not up"
                             : "its client " + *failed + " may still run");
      } else if (!waits && commands_.room() > 0) {
        commands_.start(node, [this, node] { switch_power(config_.settings, {node}, run_.on); });
        started.push_back(node);
      } else {
        ++entry;
        continue;
      }
      entry = waiting_.erase(entry);
    }
    if (!started.empty()) run_.announce(started);
  }

  void collect_commands() {
    const Settings& settings = config_.settings;
    const Duration limit =
        run_.on ? settings.host_boot_time : settings.command_timeout + settings.reset_wait_time;
    for (const auto& [node, error] : commands_.collect()) {
      if (!error.empty() || (run_.on && !config_.tray_of(node).lends_adapter(node))) {
        settle(node, error);
      } else {
        watched_[node].give_up = now().uptime + limit;
      }
    }
  }

  std::set<std::string> arrived(const Names& nodes) {
    const Settings& settings = config_.settings;
    std::set<std::string> found;
    if (run_.on) {
      for (const auto& entry : hint(settings, nodes, run_.addresses)) found.insert(entry.first);
      return found;
    }
    for (const auto& [node, presence] : presence_of(settings, nodes, run_.addresses)) {
      if (watched_.at(node).off.sees_off(presence, now().uptime, settings.reset_wait_time)) {
        found.insert(node);
      }
    }
    return found;
  }

  void watch() {
    if (watched_.empty() || now().uptime < next_watch_) return;
    Names nodes;
    for (const auto& entry : watched_) nodes.push_back(entry.first);
    const Uptime began = now().uptime;
    const auto done = arrived(nodes);
    next_watch_ = now().uptime + power_watch_interval;
    for (const auto& node : nodes) {
      if (done.contains(node)) {
        settle(node, "");
      } else if (run_.gives_up()) {
        settle(node, "the command was interrupted");
      } else if (began >= watched_.at(node).give_up) {
        settle(node, run_.on ? "it did not come up within HostBootTime"
                             : "it still answers, though PowerOffCommand succeeded");
      }
      if (!unsettled_.contains(node)) watched_.erase(node);
    }
  }

  const Config& config_;
  const PowerRun& run_;
  // An unsettled node is waiting, or its command runs, or it is watched.
  std::set<std::string> unsettled_;
  std::map<std::string, Names> waiting_;  // With those that go before it.
  Background commands_;
  std::map<std::string, Watched> watched_;
  Uptime next_watch_{};
  std::map<std::string, std::string> failures_;
};

}  // namespace

Names switched_before(const Config& config, const std::string& node, bool on) {
  const Tray tray = config.tray_of(node);
  if (on) return tray.borrows_adapter(node) ? Names{tray.host} : Names();
  return tray.lends_adapter(node) ? tray.clients : Names();
}

std::map<std::string, std::string> switch_in_order(const Config& config, const PowerRun& run) {
  return PowerOrder(config, run).run();
}

}  // namespace sharedio
