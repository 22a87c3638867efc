#include "common/os/interrupt.h"

#include <poll.h>

#include <csignal>

namespace sharedio {
namespace {
volatile std::sig_atomic_t signalled = 0;
}

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    std::signal(signal, [](int) { signalled = 1; });
  std::signal(SIGPIPE, SIG_IGN);
}

bool interrupted() { return signalled != 0; }

void pause_for(Duration duration) {
  if (!interrupted()) ::poll(nullptr, 0, static_cast<int>(duration.count()));
}

}  // namespace sharedio
