// A daemon's threads never end, and the main one waits for signals. All that matters is stored at
// every moment, so a daemon stops by exiting.
#pragma once

#include <csignal>
#include <functional>

namespace sharedio {

// The daemon exits with 1 if `body` ends.
void start_thread(const std::function<void()>& body);

// To be made before any thread.
class Signals {
 public:
  Signals();
  // True at SIGHUP, and false when the daemon is to stop.
  bool await_reload() const;

 private:
  sigset_t signals_{};
};

}  // namespace sharedio
