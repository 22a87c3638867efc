#include "common/os/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <thread>

#include "common/os/file.h"
#include "common/os/offspring.h"

namespace sharedio {
namespace {

constexpr std::size_t max_output = std::size_t{1} << 30;
// A killed process that is stuck in a driver never ends.
constexpr Duration kill_patience = 1s;

// Above the standard streams, whose places it is to take. A prolog runs with its input closed.
Descriptor memory_file() {
  const Descriptor file(::memfd_create("stream", MFD_CLOEXEC), "create a memory file");
  return {::fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "create a memory file"};
}

Descriptor log_file(const std::string& path) {
  if (path.empty()) return memory_file();
  return {::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600), "open " + path};
}

std::string text_of(const Descriptor& file) {
  if (!file) return {};
  ::lseek(file.get(), 0, SEEK_SET);
  return read_descriptor(file.get(), "a command's output", max_output);
}

std::string tail_of(const Descriptor& file) {
  std::string text(log_tail, '\0');
  const off_t start = std::max<off_t>(::lseek(file.get(), 0, SEEK_END) - std::ssize(text), 0);
  text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), start), 0));
  return text;
}

struct SpawnSetup {
  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_t actions{};

  // slurmd starts the gate with signals blocked, and we ignore some ourselves.
  explicit SpawnSetup(bool own_session) {
    ::posix_spawnattr_init(&attributes);
    ::posix_spawn_file_actions_init(&actions);
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    const int flags =
        POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (own_session ? POSIX_SPAWN_SETSID : 0);
    ::posix_spawnattr_setflags(&attributes, static_cast<short>(flags));
  }
  SpawnSetup(const SpawnSetup&) = delete;
  SpawnSetup& operator=(const SpawnSetup&) = delete;
  ~SpawnSetup() {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  }
};

}  // namespace

Child::Child(const Names& argv, Streams streams, std::string_view input, const std::string& log,
             const std::string& mark)
    : streams_(streams) {
  SpawnSetup setup(streams != Streams::inherited);
  Descriptor input_file;
  if (streams != Streams::inherited) {
    input_file = memory_file();
    write_all(input_file.get(), input, "a command's input");
    ::lseek(input_file.get(), 0, SEEK_SET);
    output_ = log_file(log);
    if (streams == Streams::captured) errors_ = memory_file();
    ::posix_spawn_file_actions_adddup2(&setup.actions, input_file.get(), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&setup.actions, output_.get(), STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&setup.actions, (errors_ ? errors_ : output_).get(),
                                       STDERR_FILENO);
  }
  std::vector<char*> words;
  for (const auto& word : argv) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  std::string marking = mark_variable + ("=" + mark);
  std::vector<char*> variables(mark.empty() ? 0 : 1, marking.data());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (mark.empty() || split(*variable, '=').front() != mark_variable)
      variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  if (const int error = ::posix_spawnp(&pid_, argv.at(0).c_str(), &setup.actions, &setup.attributes,
                                       words.data(), variables.data())) {
    throw std::system_error(error, std::generic_category(), "run " + printable(argv.front()));
  }
}

Outcome Child::finish(Duration limit) {
  // EL8's kernel has no pidfd, by which one thread could wait with a deadline.
  std::packaged_task<void()> watch([pid = pid_] {
    siginfo_t ending{};
    TEMP_FAILURE_RETRY(::waitid(P_PID, pid, &ending, WEXITED | WNOWAIT));
  });
  const auto ended = watch.get_future();
  std::thread(std::move(watch)).detach();
  if (ended.wait_for(limit) == std::future_status::ready) return wait();

  ::kill(streams_ == Streams::inherited ? pid_ : -pid_, SIGKILL);
  const bool died = ended.wait_for(kill_patience) == std::future_status::ready;
  Outcome outcome = died ? wait() : Outcome{.exit_code = 128 + SIGKILL, .signalled = true};
  outcome.timed_out = outcome.signalled && outcome.exit_code == 128 + SIGKILL;
  return outcome;
}

Outcome Child::wait() {
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0)) < 0) throw_errno("wait for a command");
  const bool signalled = WIFSIGNALED(status);
  return {.exit_code = signalled ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          .signalled = signalled,
          .output = streams_ == Streams::logged ? tail_of(output_) : text_of(output_),
          .errors = text_of(errors_)};
}

std::string why_not_runnable(const std::string& program) {
  std::error_code ignored;
  if (std::filesystem::is_directory(program, ignored))
    return printable(program) + " is a directory";
  if (::access(program.c_str(), X_OK) == 0) return {};
  return printable(program) + ": " + std::generic_category().message(errno);
}

}  // namespace sharedio
