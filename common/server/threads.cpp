#include "common/server/threads.h"

#include <thread>

#include "common/os/log.h"

namespace sharedio {

void start_thread(const std::function<void()>& body) {
  std::thread([body] {
    try {
      body();
    } catch (const std::exception& error) {
      log_line(error.what());
    }
    std::_Exit(1);
  }).detach();
}

Signals::Signals() {
  ::sigemptyset(&signals_);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) ::sigaddset(&signals_, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

bool Signals::await_reload() const {
  int signal = 0;
  return ::sigwait(&signals_, &signal) == 0 && signal == SIGHUP;
}

}  // namespace sharedio
