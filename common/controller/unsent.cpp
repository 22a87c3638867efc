#include "common/controller/unsent.h"

#include <unistd.h>

#include "common/controller/client.h"
#include "common/controller/messages.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/signer.h"

namespace sharedio {
namespace {

namespace fs = std::filesystem;

constexpr Duration delivery_deadline = 2s;
// After a failure, so that a controller that is gone does not slow each step of a command.
constexpr Duration delivery_pause = 1min;
constexpr std::size_t max_unsent_size = std::size_t{256} << 20;

fs::path unsent_directory(const Settings& settings) {
  return fs::path(settings.controller.state_directory) / "unsent";
}

void send(const Settings& settings, std::vector<Entry> entries) {
  while (!entries.empty()) {
    std::ptrdiff_t room = max_report_size;
    ask_controller(settings, {{"op", "entries"}, {"entries", take_what_fits(entries, room)}},
                   delivery_deadline);
  }
}

void keep(const Settings& settings, const std::vector<Entry>& entries) {
  const fs::path directory = unsent_directory(settings);
  // They name users' jobs.
  fs::create_directories(directory);
  fs::permissions(directory, fs::perms::owner_all);
  replace_file(directory / (random_nonce() + ".json"), json_text({{"entries", entries}}) + "\n");
}

}  // namespace

void deliver_entries(const Settings& settings, std::vector<Entry> entries) {
  static Uptime paused_until{};
  static bool has_warned = false;
  if (settings.controller.host.empty()) return;
  std::string cause;
  try {
    if (now().uptime >= paused_until) {
      send(settings, entries);
      entries.clear();
      return send_unsent(settings, delivery_deadline);
    }
  } catch (const std::exception& error) {
    paused_until = now().uptime + delivery_pause;
    cause = error.what();
  }
  if (entries.empty()) return;
  std::string outcome = "The log gets this later.";
  try {
    keep(settings, entries);
  } catch (const std::exception& error) {
    outcome = fmt::format("The log will lack this: {}", error.what());
  }
  if (!std::exchange(has_warned, true)) log("{}. {}", cause, outcome);
}

void send_unsent(const Settings& settings, Duration limit) {
  take_unsent(settings, limit, [&](std::vector<Entry> older) { send(settings, std::move(older)); });
}

void take_unsent(const Settings& settings, Duration limit,
                 const std::function<void(std::vector<Entry>)>& take) {
  const fs::path directory = unsent_directory(settings);
  if (::access(directory.c_str(), W_OK) != 0) return;
  const Uptime give_up = now().uptime + limit;
  for (const auto& path : files_in(directory, ".json")) {
    if (now().uptime >= give_up) return;
    std::vector<Entry> entries;
    std::error_code ignored;
    try {
      parse_json_object(read_file(path, max_unsent_size)).at("entries").get_to(entries);
    } catch (const std::exception& error) {
      // Another command may just have sent it.
      fs::rename(path, path + ".bad", ignored);
      if (!ignored) log("{}: {}; it is now {}.bad", path, error.what(), path);
      continue;
    }
    take(std::move(entries));
    fs::remove(path, ignored);
  }
}

}  // namespace sharedio
