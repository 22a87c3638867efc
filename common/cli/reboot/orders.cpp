#include "common/cli/reboot/orders.h"

#include <fmt/core.h>

#include "common/cli/registry.h"
#include "common/controller/known_rolls.h"
#include "common/os/machine.h"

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

void require_root_for(const std::string& what) {
  if (!is_root()) throw std::runtime_error("permission denied: only root may " + what);
}

}  // namespace sharedio
