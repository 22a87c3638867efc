#include "common/ipc/launch.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/file.h"
#include "common/os/subprocess.h"

namespace sharedio {
namespace {

// The daemon's own call to the host takes up to a second, and the helper's to Slurm up to 12.
constexpr Duration daemon_deadline = 2s;
constexpr Duration helper_deadline = 20s;
// The pause grows, since each question may cost slurmctld a request.
constexpr Duration first_pause = 100ms;
constexpr Duration longest_pause = 1s;

Json tell_daemon(const char* op, std::uint32_t job) {
  const char* node = std::getenv("SLURMD_NODENAME");
  return ask_daemon({{"op", op}, {"job", job}, {"node", node == nullptr ? "" : node}},
                    daemon_deadline);
}

Json ask_for_verdict(std::uint32_t job, const std::string& helper, bool has_waited) {
  Json unsure;
  std::string silence;
  try {
    Json verdict = tell_daemon("launch", job);
    // In slurmd's environment, the helper may find a controller that the daemon cannot.
    if (!verdict.value("unsure", false)) return verdict;
    unsure = std::move(verdict);
  } catch (const std::exception& error) {
    silence = error.what();
  }
  const Outcome outcome = run({helper, has_waited ? "again" : "first"}, helper_deadline);
  if (outcome.ok()) return parse_json_object(outcome.output);
  if (!unsure.is_null()) return unsure;
  throw std::runtime_error(silence + ", and sharedio-launch " + outcome.describe());
}

// Slurm is about to drain the node, and the daemon undoes that drain if it knows it for ours.
void report_refusal(std::uint32_t job) noexcept {
  try {
    std::filesystem::create_directory(run_directory);
    const auto time = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    replace_file(refusal_path, json_text({{"time", time}}));
    tell_daemon("refuse", job);
  } catch (const std::exception&) {
    return;  // A daemon that starts later finds the file.
  }
}

}  // namespace

std::string await_launch(std::uint32_t job, const std::string& helper,
                         const std::function<void(const std::string&)>& on_wait) {
  const auto start = std::chrono::steady_clock::now();
  std::optional<std::string> why_not;
  std::chrono::seconds limit{};
  for (Duration pause = first_pause;; pause = std::min(pause * 2, longest_pause)) {
    try {
      const Json verdict = ask_for_verdict(job, helper, why_not.has_value());
      if (verdict.at("ready").get<bool>()) return {};
      // A job that waits for a reboot goes on waiting when the link drops in it.
      limit = std::max(limit, verdict.at("wait").get<std::chrono::seconds>());
      const auto cause = verdict.at("why_not").get<std::string>();
      if (!std::exchange(why_not, cause)) on_wait(cause);
    } catch (const std::exception&) {
      if (!why_not) throw;  // Once a job has been told to wait, silence means wait.
    }
    if (std::chrono::steady_clock::now() - start >= limit) break;
    std::this_thread::sleep_for(pause);
  }
  report_refusal(job);
  return why_not.value();
}

void report_slurmd() { ask_daemon({{"op", "slurmd"}}, daemon_deadline); }

void report_job_end(std::uint32_t job) { tell_daemon("job_end", job); }

}  // namespace sharedio
