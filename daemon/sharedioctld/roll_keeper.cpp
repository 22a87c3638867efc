#include "daemon/sharedioctld/roll_keeper.h"

#include <filesystem>

#include "common/controller/roll_store.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/server/apart.h"

namespace sharedio {
namespace {

constexpr Duration tending_interval = 5s;
// A driver that ends at once, as it does while slurmctld is away, is started this often.
constexpr Duration restart_pause = 15s;

void expire_roll(const Settings& settings, const std::string& name) {
  const RollStore store(settings, name);
  const RollState state = store.state();
  const bool is_over = state.outcome == "finished" || state.outcome == "cancelled";
  if (is_over && !state.nodes.contains("failed") && !store.is_driven() &&
      store.spec().created + settings.controller.keep_time < now().wall)
    store.remove();
}

}  // namespace

RollKeeper::RollKeeper(const std::string& config_path, const Latest<Fleet>& fleet)
    : config_path_(std::filesystem::absolute(config_path)), fleet_(fleet) {}

void RollKeeper::tend(const Settings& settings, const std::string& name, bool is_asked) {
  const std::lock_guard lock(mutex_);
  const RollStore store(settings, name);
  if (!store.is_detached() || store.is_driven()) return;
  const auto last = started_.find(name);
  if (last != started_.end() && now().uptime < last->second + (is_asked ? 2s : restart_pause))
    return;
  started_[name] = now().uptime;
  log("starting the driver of the roll {}", name);
  start_apart("sharedio-roll-" + name,
              {installed_path("bin/sharedio"), "--config", config_path_, "roll", "drive", name});
}

void RollKeeper::run() {
  for (Uptime expiry_due{};; sleep_for(tending_interval)) {
    const auto fleet = fleet_.get();
    const bool expires = now().uptime >= expiry_due;
    if (expires) expiry_due = now().uptime + 24h;
    try {
      for (const auto& name : RollStore::names(fleet->settings)) {
        try {
          tend(fleet->settings, name, false);
          if (expires) expire_roll(fleet->settings, name);
        } catch (const std::exception& error) {
          log("the roll {}: {}", name, error.what());
        }
      }
    } catch (const std::exception& error) {
      if (expires) log("the rolls: {}", error.what());
    }
  }
}

void RollKeeper::hand_over(const std::string& line) {
  const Json request = parse_json_object(line);
  if (request.at("op") != "drive") throw std::runtime_error("the only op here is 'drive'");
  const auto fleet = fleet_.get();
  const std::string& directory = fleet->settings.controller.state_directory;
  if (request.at("directory") != directory)
    throw std::runtime_error("it has another StateDirectory, " + directory);
  const auto name = request.at("name").get<std::string>();
  if (name.empty()) return;
  const RollStore store(fleet->settings, name);
  if (!store.exists()) throw std::runtime_error("there is no roll " + name);
  store.set_detached(true);
  tend(fleet->settings, name, true);
}

Conversation RollKeeper::converse(int fd) {
  const bool is_roots = peer_uid(fd) == 0;
  const auto reply = [this, is_roots](const std::string& line) {
    Json answer{{"version", message_version}};
    try {
      if (!is_roots) throw std::runtime_error("only root may detach a roll");
      hand_over(line);
    } catch (const std::exception& error) {
      answer["error"] = error.what();
    }
    return json_text(answer);
  };
  return {.reply = reply,
          .blocks = [is_roots](const std::string&) { return is_roots; },
          .privileged = is_roots};
}

}  // namespace sharedio
