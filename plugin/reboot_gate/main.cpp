// sharedio-reboot: Slurm's RebootProgram. slurmd holds a lock while this runs, so the work goes on
// in a process of its own, and this one returns within a second whatever happens.
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "common/arguments/command.h"
#include "common/config/config.h"
#include "common/core/hostlist.h"
#include "common/os/descriptor.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/runner/controller_gate.h"
#include "common/slurm/slurm.h"
#include "plugin/reboot_gate/on_node.h"

namespace sharedio {
namespace {

constexpr Duration patience = 900ms;

struct Options {
  std::string config = default_config_path;
  Names arguments;
  bool dry_run = false;
};

// On a node an argument is a list of features, and on the controller a list of nodes. The mistake
// to avoid at any cost is to reboot the controller, so a silent Slurm ends the gate.
bool runs_on_controller(const Options& options) {
  // From 26.05 a PowerAction chooses the place, and only slurmd names the node.
  if (options.arguments.empty() || std::getenv("SLURM_NODE_NAME") != nullptr) return false;
  const SlurmSettings settings = read_slurm({.settings = true}).settings.value();
  return settings.reboot_from_controller || settings.power_actions;
}

int gate(const Options& options) {
  if (!runs_on_controller(options)) return gate_this_node(options.config, options.dry_run);
  const Names nodes = expand_hostlist(options.arguments.front());
  if (options.dry_run) {
    fmt::print("Would reboot {} from here, each host once it is safe.\n", compress_hostlist(nodes));
    return exit_ok;
  }
  const Names features(options.arguments.begin() + 1, options.arguments.end());
  return gate_from_controller(options.config, nodes, features, RebootBy::controller_reboot_command)
             ? exit_ok
             : exit_fault;
}

[[noreturn]] void become_worker(const Options& options, int log_pipe) {
  ::setsid();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  // From 26.05 slurmd reads our output until it ends.
  const int null = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  ::dup2(null, STDIN_FILENO);
  ::dup2(null, STDOUT_FILENO);
  ::dup2(log_pipe, STDERR_FILENO);
  log_to_syslog_too();
  try {
    std::_Exit(gate(options));
  } catch (const std::exception& error) {
    log_line(error.what());
    std::_Exit(exit_fault);
  }
}

// The worker's status if it ends in time. Until then its log is ours.
int follow(pid_t worker, int log_pipe) {
  const Uptime deadline = now().uptime + patience;
  pollfd wait{.fd = log_pipe, .events = POLLIN};
  std::array<char, 4096> buffer;
  for (;;) {
    const Duration left = deadline - now().uptime;
    if (left <= 0ms || ::poll(&wait, 1, static_cast<int>(left.count())) <= 0) return exit_ok;
    const auto count = ::read(log_pipe, buffer.data(), buffer.size());
    if (count <= 0) break;
    std::fwrite(buffer.data(), 1, count, stderr);
  }
  int status = 0;
  ::waitpid(worker, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : exit_fault;
}

int start_gate(const Options& options) {
  if (options.dry_run) return gate(options);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("create a pipe");
  const pid_t worker = ::fork();
  if (worker < 0) throw_errno("fork");
  ::close(worker == 0 ? ends[0] : ends[1]);
  if (worker == 0) become_worker(options, ends[1]);
  return follow(worker, ends[0]);
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  using namespace sharedio;
  return Command::main(
      argc, argv, "Slurm's RebootProgram: reboots a host only when its clients are empty.",
      [](Command program) {
        auto& options = program.options<Options>();
        program.add("--config", options.config, "The configuration file");
        program.add("--dry-run", options.dry_run, "Say what would be done");
        program.add("arguments", options.arguments, "What Slurm passes: features, or nodes");
        program.action([&options] { return start_gate(options); });
      });
}
