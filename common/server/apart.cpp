#include "common/server/apart.h"

#include <cstdlib>
#include <thread>

#include "common/os/log.h"
#include "common/os/subprocess.h"
#include "common/server/notify.h"

namespace sharedio {

void start_apart(const std::string& unit, const Names& argv) {
  if (!runs_under_systemd()) {
    std::thread([child = Child(argv), unit]() mutable {
      if (const Outcome outcome = child.wait(); !outcome.errors.empty())
        log("{} {}", unit, outcome.describe());
    }).detach();
    return;
  }
  // A stop of the unit must not end what the program has started, which may be a flash.
  Names words{"systemd-run", "--quiet", "--collect", "--property=KillMode=process",
              "--unit=" + unit};
  if (const char* path = std::getenv("SLURM_CONF"))
    words.push_back(std::string("--setenv=SLURM_CONF=") + path);
  words.emplace_back("--");
  words.insert(words.end(), argv.begin(), argv.end());
  if (const Outcome outcome = run(words, 30s); !outcome.ok())
    throw std::runtime_error("systemd-run " + outcome.describe());
}

}  // namespace sharedio
