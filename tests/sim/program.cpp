// Starting and ending programs, and the turns of their threads.
#include "tests/sim/program.h"

#include <csignal>

#include "common/cli/registry.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

constexpr int by_signal = 128;

Thread* running_thread = nullptr;

int sharedio_main(Names words) {
  std::vector<char*> arguments;
  for (auto& word : words) arguments.push_back(word.data());
  const auto define = [&](Command program) {
    registered_commands().at(words.at(1)).define(program.subcommand(words[1], ""));
  };
  return Command::main(static_cast<int>(words.size()), arguments.data(), "", define);
}

}  // namespace

Thread::Thread(Program& program, std::function<void()> body)
    : program(program), fiber_(std::move(body)) {
  program.threads.push_back(this);
  process_ = program.world.clock.start(run());
}

std::optional<int> Program::running_child() const {
  for (const int child : children) {
    if (!world.site_commands.at(child)) return child;
  }
  return std::nullopt;
}

Thread& Thread::current() { return *running_thread; }

Task Thread::run() {
  for (;;) {
    running_thread = this;
    if (!fiber_.resume()) break;
    if (Task* task = std::exchange(awaited_, nullptr)) {
      Task& awaited = *task;
      co_await awaited;
    } else {
      co_await program.world.clock.sleep(sleep_);
    }
  }
  process_ = nullptr;
}

void Thread::await(Task task) {
  awaited_ = &task;
  fiber_.yield();
}

void Thread::sleep(Duration length, bool interruptible) {
  sleep_ = std::max(length, 1ms);
  interruptible_ = interruptible;
  fiber_.yield();
  interruptible_ = false;
}

void Thread::wake() {
  if (process_ != nullptr) program.world.clock.wake(process_);
}

void Thread::interrupt() {
  if (interruptible_) wake();
}

void World::start_thread(Program& program, std::function<void()> body) {
  threads_.emplace_front(program, std::move(body));
}

Program& World::start_program(Names words, int node, const std::function<int()>& main) {
  const int id = static_cast<int>(programs.size()) + 1;
  programs.push_back({.world = *this, .id = id, .words = std::move(words), .node = node});
  Program& program = programs.back();
  referee.on_program_start(program);
  start_thread(program, [this, &program, main] {
    int status = exit_fault;
    try {
      status = main();
    } catch (const std::exception& error) {
      tell_story("{}: {}", program.name(), error.what());
    }
    Thread::current().await(exit_program(program, status));
  });
  return program;
}

Program& World::sharedio(const std::string& line) {
  note("ADMIN: sharedio {}", line);
  Names words{"sharedio"};
  for (const auto word : split(line, ' ')) words.emplace_back(word);
  return start_program(words, on_controller, [words] { return sharedio_main(words); });
}

Task World::exit_program(Program& program, int status) {
  for (Thread* thread : program.threads) {
    if (thread != program.threads.front()) thread->kill();
  }
  program.status = status;
  if (program.is_admins() || status != exit_ok)
    tell_story("{} exits with {}", program.name(), status);
  referee.on_program_end(program);
  co_return;
}

void World::signal(Program& program, int signal) {
  if (program.status) return;
  const bool is_caught = signal == SIGINT && program.catches_interrupts;
  program.interrupted = true;
  for (Thread* thread : program.threads) is_caught ? thread->interrupt() : thread->kill();
  if (is_caught) return;
  program.status = by_signal + signal;
  referee.on_program_end(program);
}

Task World::await_exit(const Program& program) {
  while (!program.status) co_await clock.sleep(200ms);
}

}  // namespace sharedio::sim
