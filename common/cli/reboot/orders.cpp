#include "common/cli/reboot/orders.h"

#include <fmt/core.h>

#include "common/cli/registry.h"
#include "common/controller/known_rolls.h"
#include "common/core/hostlist.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/roll/ledger.h"
#include "common/slurm/slurm.h"

namespace sharedio {

RollOrder give_order(const RollStore& store, Wish wish, bool retries) {
  RollOrder order = store.order();
  order = {order.serial + 1, wish, order.retries + (retries ? 1 : 0)};
  store.put(order);
  return order;
}

bool await_driver(const RollStore& store, const RollOrder& order, bool detach) {
  constexpr Duration patience = 2min;
  for (const Uptime give_up = now().uptime + patience; now().uptime < give_up; sleep_for(200ms)) {
    // It may hear the order, and end, between the two.
    const bool is_driven = store.is_driven();
    const auto heard = store.state().heard;
    if (heard && heard->serial >= order.serial) return true;
    if (!is_driven && !detach) return false;
    if (!is_driven) detach_roll(config().settings, store.name());
  }
  throw std::runtime_error(
      fmt::format("the roll {} has not heard that yet. It will, once it can read Slurm{}",
                  store.name(), detach ? ". See " + store.log_path() : ""));
}

void note_given_up(const Names& nodes) try {
  const Settings& settings = config().settings;
  for (const auto& name : is_root() && !nodes.empty() ? RollStore::names(settings) : Names()) {
    RollStore store(settings, name);
    if (!store.state().nodes.contains("failed") || !store.take()) continue;
    const RollRules rules{.key = store.spec().key, .name = name};
    const SlurmView view = read_slurm({.nodes = nodes, .reservations = true});
    const auto is_released = [&](const Node* host) {
      return host != nullptr && std::ranges::none_of(host->claims, [&](const Claim& claim) {
               return rules.owns(claim) && claim.live();
             });
    };
    auto trays = store.trays();
    Names given;
    for (auto& [members, memory, turn] : trays) {
      if (memory.state != TrayState::failed || !is_released(view.find(members.at(0)))) continue;
      memory.state = TrayState::cancelled;
      memory.detail = "given up, after: " + memory.detail;
      std::ranges::copy(members, std::back_inserter(given));
    }
    if (given.empty()) continue;
    RollState state = store.state();
    store.put(trays, state);
    const bool closes = state.outcome == "finished" && !state.nodes.contains("failed");
    auto ledgers = view.reservations.value();
    std::erase_if(ledgers, [&](const Reservation& other) { return !is_own_ledger(other, rules); });
    change_slurm(
        strike_off(closes ? expand_hostlist(store.spec().nodes) : given, ledgers, now().wall));
  }
} catch (const std::exception& error) {
  log("a roll may still show these trays as failed: {}", error.what());
}

void require_root_for(const std::string& what) {
  if (!is_root()) throw std::runtime_error("permission denied: only root may " + what);
}

}  // namespace sharedio
