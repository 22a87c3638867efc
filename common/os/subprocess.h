// Running other programs. Arguments go to them as they are, never through a shell.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/core/text.h"
#include "common/core/time.h"
#include "common/os/descriptor.h"

namespace sharedio {

// Of a log, this much is read back.
inline constexpr std::size_t log_tail = 8192;

struct Outcome {
  int exit_code = 0;  // 128 plus the signal, as in a shell, if one ended it.
  bool signalled = false;
  bool timed_out = false;
  std::string output;
  std::string errors;

  bool ok() const { return exit_code == 0 && !timed_out; }
  // Something has ended it, and what it had started may go on.
  bool was_cut_short() const { return signalled || timed_out; }
  // "exited with 1: <the end of its standard error>"
  std::string describe() const;
};

class Child {
 public:
  enum class Streams {
    captured,   // In a session of its own, so that it outlives us and can be ended whole.
    inherited,  // On our terminal, where Ctrl-C reaches it.
    logged,     // Like `captured`, but both streams go to one file. `output` is the end of that.
  };

  // Throws if the program cannot be started. Destroying a Child leaves the process running.
  // `log` is the file to append to, or empty for one that is not kept. For `mark`, see offspring.h.
  explicit Child(const Names& argv, Streams streams = Streams::captured,
                 std::string_view input = {}, const std::string& log = {},
                 const std::string& mark = {});

  // Kills it when the time is up.
  Outcome finish(Duration limit);
  Outcome wait();

 private:
  pid_t pid_ = 0;
  Streams streams_;
  // Memory files, not pipes: a child never blocks on them, and never gets SIGPIPE once we are gone.
  Descriptor output_;
  Descriptor errors_;
};

inline Outcome run(const Names& argv, Duration limit, std::string_view input = {}) {
  return Child(argv, Child::Streams::captured, input).finish(limit);
}

inline Outcome run_logged(const Names& argv, Duration limit, const std::string& log,
                          const std::string& mark = {}) {
  return Child(argv, Child::Streams::logged, {}, log, mark).finish(limit);
}

// Why it cannot be run, or nothing.
std::string why_not_runnable(const std::string& program);

}  // namespace sharedio
