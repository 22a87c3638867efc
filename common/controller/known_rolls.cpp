#include "common/controller/known_rolls.h"

#include <fmt/core.h>

#include "common/controller/client.h"
#include "common/controller/roll_store.h"
#include "common/core/error.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"

namespace sharedio {

Json stored_rolls(const Settings& settings) {
  Json rolls = Json::array();
  for (const auto& name : RollStore::names(settings)) {
    try {
      rolls.push_back(RollStore(settings, name).report(false));
    } catch (const std::exception& error) {
      rolls.push_back({{"name", name}, {"state", "stopped"}, {"needs", Names{error.what()}}});
    }
  }
  return rolls;
}

Json known_rolls(const Settings& settings, std::string& error) {
  Json rolls = stored_rolls(settings);
  if (settings.controller.host.empty()) return rolls;
  try {
    const Names local = RollStore::names(settings);
    const Json reply = ask_controller(settings, {{"op", "rolls"}}, 2s);
    for (const auto& roll : reply.at("rolls")) {
      if (!contains(local, roll.at("name").get<std::string>())) rolls.push_back(roll);
    }
  } catch (const std::exception& failure) {
    error = failure.what();
  }
  return rolls;
}

Json report_on_roll(const Settings& settings, const std::string& name) {
  if (const RollStore store(settings, name); store.exists()) return store.report(true);
  Json roll;
  if (!settings.controller.host.empty())
    roll = ask_controller(settings, {{"op", "roll"}, {"name", name}}).at("roll");
  if (roll.is_null()) {
    throw InputError(fmt::format("{}/rolls has no roll {} that you may read",
                                 settings.controller.state_directory, name));
  }
  return roll;
}

void detach_roll(const Settings& settings, const std::string& name) try {
  const Json request{
      {"op", "drive"}, {"name", name}, {"directory", settings.controller.state_directory}};
  ask_on_socket("sharedioctld", controller_socket_path, request, 40s);
} catch (const std::exception& error) {
  throw std::runtime_error(
      fmt::format("a detached roll needs sharedioctld on this machine: {}", error.what()));
}

}  // namespace sharedio
