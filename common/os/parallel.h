// Blocking work that runs beside other work.
#pragma once

#include <functional>
#include <future>
#include <vector>

namespace sharedio {

using Action = std::function<void()>;

// Calls `work` for every index, a few dozen at a time and even if some throw, and then throws the
// first failure.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

inline void together(const std::vector<Action>& actions) {
  in_parallel(actions.size(), [&](std::size_t i) { actions[i](); });
}

// Ask `has_ended` before taking the result: the simulation cannot block on a future.
std::future<void> in_background(Action action);

inline bool has_ended(const std::future<void>& action) {
  return action.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace sharedio
