// A shipped program, such as `sharedio guard`, as it runs in a simulated world. Its code blocks, so
// each of its threads is a fiber. surroundings.cpp has all that it can call.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "common/core/text.h"
#include "tests/sim/clock.h"
#include "tests/sim/fiber.h"
#include "tests/sim/version.h"

namespace sharedio::sim {

class World;
class Thread;

// In place of a node's index.
inline constexpr int on_controller = -1;

struct Program {
  World& world;
  int id = 0;
  Names words;  // Its command line.
  int node = on_controller;

  std::optional<int> status;
  bool catches_interrupts = false;
  bool interrupted = false;
  std::string said;
  Versions seen{};
  std::set<std::string> marks;  // Those of GoingOff.
  std::string offspring_mark;
  std::vector<int> children;  // By their index in `site_commands`.
  std::vector<Thread*> threads;

  // Whether it is `sharedio` with these first words.
  bool is(std::string_view command, std::string_view action = {}) const {
    return words[0] == "sharedio" && words[1] == command && (action.empty() || words[2] == action);
  }
  // One that has not ended, though the program may have.
  std::optional<int> running_child() const;
  bool is_admins() const { return words[0] == "sharedio"; }
  std::string name() const { return is_admins() ? "sharedio " + words[1] : words[0]; }
};

class Thread {
 public:
  Thread(Program& program, std::function<void()> body);

  // The one whose code runs at this moment.
  static Thread& current();

  // For its own code. A task runs outside the fiber, where no catch block can hide a Violation.
  void await(Task task);
  void sleep(Duration length, bool interruptible = false);

  // For others.
  void wake();
  void interrupt();
  void kill() { Clock::kill(process_); }

  Program& program;

 private:
  Task run();

  Fiber fiber_;
  Process* process_ = nullptr;
  Task* awaited_ = nullptr;
  Duration sleep_{};
  bool interruptible_ = false;
};

}  // namespace sharedio::sim
