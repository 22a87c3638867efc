#include "common/runner/off_watch.h"

#include <algorithm>

#include "common/os/machine.h"
#include "common/partner/call.h"

namespace sharedio {
namespace {

// TCP tries again after a second, so one lost packet does not make a node dark.
constexpr Duration knock_deadline = 1500ms;
// Slurm's default. A slurmd on another port is just not seen.
constexpr std::uint16_t slurmd_port = 6818;

}  // namespace

std::map<std::string, Presence> presence_of(const Settings& settings, const Names& nodes,
                                            const SlurmView& view) {
  std::map<std::string, Presence> found;
  Names without_daemon;
  for (const auto& [node, answer] : knock(settings.port, nodes, view, knock_deadline)) {
    found[node] = answer.error.empty() ? Presence::runs : Presence::dark;
    if (answer.refused) without_daemon.push_back(node);
  }
  for (const auto& [node, answer] : knock(slurmd_port, without_daemon, view, knock_deadline)) {
    found[node] = answer.error.empty() ? Presence::runs : Presence::refuses;
  }
  return found;
}

bool OffWatch::sees_off(Presence presence, Uptime now, Duration grace) {
  refuses_since_ = presence == Presence::refuses ? std::min(refuses_since_, now) : never;
  return presence == Presence::dark || refuses_since_ <= now - grace;
}

Names await_off(const Settings& settings, Names nodes, const SlurmView& view, Duration limit,
                const std::function<void(const std::string&)>& on_off) {
  std::map<std::string, OffWatch> watches;
  for (const Uptime give_up = now().uptime + limit;; sleep_for(500ms)) {
    const auto found = presence_of(settings, nodes, view);
    const Uptime time = now().uptime;
    std::erase_if(nodes, [&](const auto& node) {
      const bool is_off = watches[node].sees_off(found.at(node), time, settings.reset_wait_time);
      if (is_off) on_off(node);
      return is_off;
    });
    if (nodes.empty() || time >= give_up) return nodes;
  }
}

}  // namespace sharedio
