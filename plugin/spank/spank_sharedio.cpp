// Holds a job in its prolog while its tray is sealed or its link is down, and tells the daemon when
// slurmd starts and when a job ends. All this happens only under slurmd, so srun and sbatch on a
// login node load this and do nothing.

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

#include <dlfcn.h>

#include <exception>
#include <filesystem>

#include "common/ipc/launch.h"

namespace {

std::uint32_t job_of(spank_t spank) {
  std::uint32_t job = 0;
  spank_get_item(spank, S_JOB_ID, &job);
  return job;
}

std::string helper_path() {
  Dl_info plugin{};
  ::dladdr(reinterpret_cast<void*>(&helper_path), &plugin);
  return std::filesystem::path(plugin.dli_fname).parent_path() / SHAREDIO_LAUNCH_HELPER;
}

}  // namespace

// From here on the daemon hears of every launch.
extern "C" int slurm_spank_init(spank_t, int, char**) {
  try {
    if (spank_context() == S_CTX_SLURMD) sharedio::report_slurmd();
  } catch (const std::exception& error) {
    slurm_verbose("sharedio: %s", error.what());
  }
  return ESPANK_SUCCESS;
}

extern "C" int slurm_spank_job_prolog(spank_t spank, int, char**) {
  const std::uint32_t job = job_of(spank);
  const auto on_wait = [job](const std::string& cause) {
    slurm_info("sharedio: job %u waits: %s", job, cause.c_str());
  };
  try {
    if (const auto why_not = sharedio::await_launch(job, helper_path(), on_wait);
        !why_not.empty()) {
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
    sharedio::report_job_end(job_of(spank));
  } catch (const std::exception& error) {
    slurm_verbose("sharedio: %s", error.what());
  }
  return ESPANK_SUCCESS;
}
