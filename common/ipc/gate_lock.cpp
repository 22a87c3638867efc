#include "common/ipc/gate_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/ipc/socket.h"

namespace sharedio {
namespace {

// A lock that cannot be had stops neither of them.
Descriptor lock(int operation) {
  ::mkdir(run_directory, 0755);
  const std::string path = fmt::format("{}/gate.lock", run_directory);
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  ::flock(file.get(), operation);
  return file;
}

}  // namespace

Descriptor lock_for_gate() { return lock(LOCK_SH); }

void await_gates() { lock(LOCK_EX); }

}  // namespace sharedio
