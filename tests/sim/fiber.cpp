#include "tests/sim/fiber.h"

#include <cxxabi.h>

#include <utility>

namespace sharedio::sim {
namespace {

constexpr std::size_t stack_size = std::size_t{256} << 10;

struct Unwinding {};

Fiber* entering = nullptr;

}  // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)), stack_(new char[stack_size]) {
  ::getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack_.get(), .ss_size = stack_size};
  own_.uc_link = &caller_;
  ::makecontext(&own_, enter, 0);
}

Fiber::~Fiber() {
  if (state_ != State::running) return;
  state_ = State::unwinding;
  resume();
}

void Fiber::enter() {
  Fiber& fiber = *entering;
  fiber.state_ = State::running;
  try {
    fiber.body_();
  } catch (const Unwinding&) {
    // Its locals are gone, which is all that was wanted.
  }
  fiber.state_ = State::ended;
}

bool Fiber::resume() {
  entering = this;
  auto& exceptions = *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  std::swap(exceptions, exceptions_);
  ::swapcontext(&caller_, &own_);
  std::swap(exceptions, exceptions_);
  if (state_ == State::ended) stack_.reset();
  return state_ != State::ended;
}

void Fiber::yield() {
  ::swapcontext(&own_, &caller_);
  if (state_ == State::unwinding) throw Unwinding();
}

}  // namespace sharedio::sim
