// sharedio wait: runs before slurmd, whose registration can erase a drain.
#include <thread>

#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

constexpr Duration ask_again = 100ms;
constexpr Duration daemon_patience = 10s;
constexpr Duration drain_patience = 2s;
constexpr std::chrono::seconds slurm_default_timeout = 60s;

struct WaitOptions {
  std::optional<double> timeout;
  bool json = false;
};

// slurmd needs some of ResumeTimeout to start and register in.
WallTime deadline_by_slurm(const Json& reply, WallTime start) {
  const auto timeout = reply.at("resume_timeout")
                           .get<std::optional<std::chrono::seconds>>()
                           .value_or(slurm_default_timeout);
  const auto awaited = reply.at("boot_deadline").get<WallTime>();
  const auto margin = std::clamp<std::chrono::seconds>(timeout / 5, 4s, 30s);
  return (awaited != WallTime{} ? awaited : start + timeout) - margin;
}

// Why the node may not take jobs. Empty if it may.
std::string await_ready(const WaitOptions& options) {
  const Now start = now();
  std::string why_not;
  for (Uptime heard = start.uptime;; std::this_thread::sleep_for(ask_again)) {
    bool late = false;
    try {
      const Json reply = ask_daemon({{"op", "ready"}}, 1s);
      if (reply.at("ready").get<bool>()) return {};
      heard = now().uptime;
      const auto cause = reply.at("why_not").get<std::string>();
      if (std::exchange(why_not, cause) != cause) log("waiting: {}", cause);
      late = !options.timeout && now().wall >= deadline_by_slurm(reply, start.wall);
    } catch (const std::exception& error) {
      why_not = error.what();
      late = now().uptime - heard >= daemon_patience;
    }
    const std::chrono::duration<double> waited = now().uptime - start.uptime;
    if (late || (options.timeout && waited.count() >= *options.timeout)) return why_not;
  }
}

// slurmd starts next. If the node is not ready, its drain should be in place by then.
void announce_slurmd(bool wants_drain) {
  try {
    ask_daemon({{"op", "wait_over"}}, 200ms);
    const Uptime give_up = now().uptime + drain_patience;
    while (wants_drain && now().uptime < give_up &&
           ask_daemon({{"op", "ready"}}).at("drained") == false) {
      std::this_thread::sleep_for(ask_again);
    }
  } catch (const std::exception&) {
    return;  // There is no daemon, or we are not root. Neither changes the answer.
  }
}

int wait_until_ready(const WaitOptions& options) {
  const std::string why_not = await_ready(options);
  announce_slurmd(!why_not.empty() && !options.timeout);
  if (options.json)
    print_json({{"ready", why_not.empty()}, {"why_not", why_not.empty() ? Json() : Json(why_not)}});
  if (!why_not.empty()) log("this node is not ready: {}", why_not);
  return why_not.empty() ? exit_ok : exit_fault;
}

const Registration wait_command("wait", "Return when this node may take jobs", [](Command command) {
  auto& options = command.options<WaitOptions>();
  command.add("--timeout", options.timeout,
              "Seconds to wait (default: until shortly before ResumeTimeout)");
  command.add("--json", options.json, "Print JSON");
  command.action([&options] { return wait_until_ready(options); });
});

}  // namespace
}  // namespace sharedio
