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

struct Outcome {
  int exit_code = 0;  // 128 plus the signal, as in a shell, if one ended it.
  bool signalled = false;
  bool timed_out = false;
  std::string output;
  std::string errors;

  bool ok() const { return exit_code == 0 && !timed_out; }
  // "exited with 1: <the end of its standard error>"
  std::string describe() const;
};

class Child {
 public:
  enum class Streams {
    captured,   // In a session of its own, so that it outlives us and can be ended whole.
    inherited,  // On our terminal, where Ctrl-C reaches it.
  };

  // Throws if the program cannot be started. Destroying a Child leaves the process running.
  explicit Child(const Names& argv, Streams streams = Streams::captured,
                 std::string_view input = {});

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

}  // namespace sharedio
