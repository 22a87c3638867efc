// Holds a job in its prolog until the node has its link, and tells the daemon when a job ends. Both
// hooks run only under slurmd, so srun and sbatch on a login node load this and do nothing.

// spank.h (22.05) declares the hooks outside its own extern "C" block.
#pragma GCC visibility push(default)
extern "C" {
#include <slurm/spank.h>

// SPANK_PLUGIN() exports nothing from C++, where a plain const is local to the file.
extern const char plugin_name[] = "sharedio";
extern const char plugin_type[] = "spank";
extern const unsigned plugin_version = SLURM_VERSION_NUMBER;
}
#pragma GCC visibility pop

#include <thread>

#include "common/ipc/json.h"
#include "common/ipc/socket.h"

namespace sharedio {
namespace {

constexpr Duration answer_deadline = 1s;
constexpr Duration ask_again = 100ms;

Json tell_daemon(const char* op, spank_t spank) {
  std::uint32_t job = 0;
  spank_get_item(spank, S_JOB_ID, &job);
  return ask_daemon({{"op", op}, {"job", job}}, answer_deadline);
}

// Why the job must not start here. Empty if it may.
std::string wait_for_link(spank_t spank) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    const Json verdict = tell_daemon("launch", spank);
    if (verdict.at("ready").get<bool>()) return {};
    if (std::chrono::steady_clock::now() - start >=
        verdict.at("wait").get<std::chrono::seconds>()) {
      tell_daemon("refuse", spank);
      return verdict.at("why_not").get<std::string>();
    }
    std::this_thread::sleep_for(ask_again);
  }
}

}  // namespace
}  // namespace sharedio

extern "C" int slurm_spank_job_prolog(spank_t spank, int, char**) {
  try {
    if (const auto why_not = sharedio::wait_for_link(spank); !why_not.empty()) {
      slurm_error("sharedio: refusing the job: %s", why_not.c_str());
      return -1;  // Slurm drains the node and requeues a batch job.
    }
  } catch (const std::exception& error) {
    slurm_error("sharedio: starting the job unchecked: %s", error.what());
  }
  return ESPANK_SUCCESS;  // A fault of ours must not empty the cluster.
}

extern "C" int slurm_spank_job_epilog(spank_t spank, int, char**) {
  try {
    sharedio::tell_daemon("job_end", spank);
  } catch (const std::exception& error) {
    slurm_verbose("sharedio: %s", error.what());
  }
  return ESPANK_SUCCESS;
}
