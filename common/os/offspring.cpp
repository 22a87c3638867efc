#include "common/os/offspring.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "common/core/text.h"

namespace sharedio {

void mark_offspring(const std::string& mark) { ::setenv(mark_variable, mark.c_str(), 1); }

std::optional<int> find_offspring(const std::string& mark) {
  const std::string wanted = mark_variable + ("=" + mark);
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto process = parse_number<int>(entry.path().filename().string());
    // One that has ended, or is not ours to read, gives nothing.
    std::ifstream environment(entry.path() / "environ");
    for (std::string word; process && std::getline(environment, word, '\0');) {
      if (word == wanted) return process;
    }
  }
  return std::nullopt;
}

}  // namespace sharedio
