#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/os/descriptor.h"
#include "plugin/power_saving/program.h"

namespace sharedio {
namespace {

// Slurm 24.11 kills this program's process group at a timeout, but not SuspendCommand, which has a
// session of its own. The marks must last as long as that does. So the work goes on in a child, and
// the parent gets its exit status.
std::optional<int> hand_over_to_child() {
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ::fork();
  if (child < 0) throw_errno("fork");
  if (child == 0) {
    ::setsid();
    std::signal(SIGPIPE, SIG_IGN);
    return std::nullopt;
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) < 0) throw_errno("wait for a child");
  return WIFEXITED(status) ? WEXITSTATUS(status) : exit_fault;
}

int suspend_in_child(const PowerCall& call) {
  const auto status = call.dry_run ? std::nullopt : hand_over_to_child();
  return status ? *status : suspend(call);
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  return sharedio::power_saving_main(
      argc, argv, "Slurm's SuspendProgram: keeps a host on while a client is awake.",
      sharedio::suspend_in_child);
}
