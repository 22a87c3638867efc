// sharedio-prolog: what the SPANK plugin does, as Slurm's Prolog and Epilog.
#include <cstdlib>

#include "common/arguments/command.h"
#include "common/core/error.h"
#include "common/ipc/launch.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

int check_job() {
  const auto job = parse_number<std::uint32_t>(variable("SLURM_JOB_ID"));
  const std::string context = variable("SLURM_SCRIPT_CONTEXT");
  if (!job || (context != "prolog_slurmd" && context != "epilog_slurmd"))
    throw InputError("slurmd runs this, as Prolog and as Epilog");
  try {
    if (context == "epilog_slurmd") return report_job_end(*job), exit_ok;
    const auto why_not =
        await_launch(*job, installed_path("libexec/sharedio/sharedio-launch"),
                     [&](const std::string& cause) { log("job {} waits: {}", *job, cause); });
    if (why_not.empty()) return exit_ok;
    log("refusing the job: {}", why_not);
    return exit_fault;
  } catch (const std::exception& error) {
    if (context == "prolog_slurmd") log("starting the job unchecked: {}", error.what());
    return exit_ok;  // A fault of ours must not empty the cluster.
  }
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  using namespace sharedio;
  log_to_syslog_too();  // slurmd logs what a prolog prints only if it fails.
  return Command::main(argc, argv,
                       "Slurm's Prolog and Epilog: holds a job until its node may run it.",
                       [](Command program) { program.action(check_job); });
}
