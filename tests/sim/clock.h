// Simulated time and chance. A process is a coroutine, and runs undisturbed until it waits.
#pragma once

#include <coroutine>
#include <cstdint>
#include <deque>
#include <queue>
#include <utility>

#include "common/core/time.h"

namespace sharedio::sim {

// SplitMix64. The standard distributions differ between libraries, and a seed must replay anywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}
  // For a scenario: each throw gives the middle, so nothing unlikely happens.
  static Dice calm() {
    Dice dice(0);
    dice.is_calm_ = true;
    return dice;
  }

  int below(std::int64_t limit) {
    if (is_calm_) return static_cast<int>(limit / 2);
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return static_cast<int>((z ^ (z >> 31)) % limit);
  }
  bool one_in(int count) { return below(count) == 0; }
  Duration between(Duration least, Duration most) {
    return least + Duration(below((most - least).count() + 1));
  }

 private:
  std::uint64_t state_;
  bool is_calm_ = false;
};

// A coroutine that starts when it is awaited, or given to Clock::start.
class [[nodiscard]] Task {
 public:
  struct promise_type {
    struct Return : std::suspend_always {
      std::coroutine_handle<> caller;
      std::coroutine_handle<> await_suspend(std::coroutine_handle<>) const noexcept {
        return caller;
      }
    };
    std::coroutine_handle<> caller = std::noop_coroutine();

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    Return final_suspend() noexcept { return {{}, caller}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  using Handle = std::coroutine_handle<promise_type>;

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }
  Handle await_suspend(std::coroutine_handle<> caller) const {
    handle_.promise().caller = caller;
    return handle_;
  }
  void await_resume() const {}
  Handle handle() const { return handle_; }

 private:
  explicit Task(Handle handle) : handle_(handle) {}
  Handle handle_;
};

struct Process {
  Task task;
  std::coroutine_handle<> paused;
  std::uint64_t ticket = 0;  // Of the one alarm that may resume it.
};

class Clock {
 public:
  struct Pause : std::suspend_always {
    Clock& clock;
    Duration length;
    void await_suspend(std::coroutine_handle<> handle) const {
      clock.running_->paused = handle;
      clock.wake(clock.running_, length);
    }
  };

  static constexpr WallTime epoch{1'000'000s};

  Duration now() const { return now_; }
  WallTime wall() const { return epoch + std::chrono::floor<std::chrono::seconds>(now_); }

  Process* start(Task task, Duration delay = {}) {
    const auto handle = task.handle();
    processes_.push_back({std::move(task), handle});
    wake(&processes_.back(), delay);
    return &processes_.back();
  }
  Pause sleep(Duration length) { return {{}, *this, length}; }
  void wake(Process* process, Duration delay = {}) {
    process->ticket = ++tickets_;
    alarms_.push({now_ + delay, tickets_, process});
  }
  // A process cannot kill itself.
  static void kill(Process*& process) {
    if (process != nullptr) std::exchange(process, nullptr)->ticket = 0;
  }

  void run_until(Duration end) {
    while (!alarms_.empty() && alarms_.top().time <= end) {
      const Alarm alarm = alarms_.top();
      alarms_.pop();
      if (alarm.ticket != alarm.process->ticket) continue;
      now_ = alarm.time;
      running_ = alarm.process;
      running_->paused.resume();
    }
    now_ = end;
  }

 private:
  struct Alarm {
    Duration time;
    std::uint64_t ticket;
    Process* process;
    bool operator<(const Alarm& other) const {
      return time != other.time ? time > other.time : ticket > other.ticket;
    }
  };

  Duration now_{};
  std::uint64_t tickets_ = 0;
  std::deque<Process> processes_;
  std::priority_queue<Alarm> alarms_;
  Process* running_ = nullptr;
};

}  // namespace sharedio::sim
