// A function with a stack of its own, which can stop in the middle and go on later.
#pragma once

#include <ucontext.h>

#include <functional>
#include <memory>

namespace sharedio::sim {

class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  // Unwinds a body that has not ended, with an exception that is no std::exception.
  ~Fiber();

  // Runs the body until it yields. False once it has ended.
  bool resume();
  void yield();

 private:
  enum class State { fresh, running, unwinding, ended };
  // The Itanium ABI's __cxa_eh_globals. A body may yield in a catch block, so each has its own.
  struct Exceptions {
    void* caught = nullptr;
    unsigned int uncaught = 0;
  };

  static void enter();

  std::function<void()> body_;
  std::unique_ptr<char[]> stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  Exceptions exceptions_;
  State state_ = State::fresh;
};

}  // namespace sharedio::sim
