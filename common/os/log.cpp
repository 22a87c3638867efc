#include "common/os/log.h"

#include <fcntl.h>
#include <syslog.h>

#include <atomic>
#include <cerrno>
#include <cstdio>

#include "common/core/text.h"
#include "common/os/descriptor.h"

namespace sharedio {
namespace {
std::atomic<bool> to_syslog = false;
}

void log_line(std::string_view line) {
  const auto text = printable(line);
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, text.c_str());
  if (to_syslog) ::syslog(LOG_DAEMON | LOG_NOTICE, "%s", text.c_str());
}

void say(const std::string& line) {
  // A closed terminal must not stop a command from cleaning up, so errors are ignored.
  std::puts(printable(line).c_str());
  std::fflush(stdout);
}

void log_to_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
                        "open " + path);
  ::dup2(file.get(), STDOUT_FILENO);
  ::dup2(file.get(), STDERR_FILENO);
}

void log_to_syslog_too() { to_syslog = true; }

}  // namespace sharedio
