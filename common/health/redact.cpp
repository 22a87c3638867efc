#include "common/health/redact.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/core/syntax.h"

namespace sharedio {
namespace {

std::string program_only(const std::string& command) {
  const auto blank = command.find_first_of(" \t");
  return blank == std::string::npos ? command : command.substr(0, blank) + " [arguments removed]";
}

}  // namespace

std::string redact_config(std::string_view text, const std::string& file) {
  std::string result;
  for_each_line(text, file, [&](const Line& line, int) {
    Names pairs;
    for (const auto& pair : line) pairs.push_back(pair.key + "=" + program_only(pair.value));
    result += printable(join(pairs, " ")) + "\n";
  });
  return result;
}

std::string redact_slurm_keys(const SlurmKeys& keys) {
  std::string result;
  for (const char* key :
       {"SLURM_VERSION", "AuthType", "HealthCheckProgram", "JobRequeue", "NodeFeaturesPlugins",
        "PluginDir", "PlugStackConfig", "PrologFlags", "RebootProgram", "ResumeProgram",
        "ResumeTimeout", "ReturnToService", "SchedulerParameters", "SlurmctldParameters",
        "SlurmdParameters", "SuspendProgram", "SuspendTime", "TopologyPlugin"}) {
    const std::string value = value_of(keys, key);
    const bool is_command = std::string_view(key).ends_with("Program");
    result += fmt::format("{}={}\n", key, printable(is_command ? program_only(value) : value));
  }
  return result;
}

std::string redact_log(std::string_view text) {
  constexpr const char* marks[] = {"key", "passw", "secret", "token"};
  std::string result;
  for (const auto line : split(trim(text), '\n')) {
    const std::string plain = lower(line);
    const bool secret =
        std::ranges::any_of(marks, [&](auto mark) { return contains(plain, mark); });
    result += secret ? "[line removed]" : printable(line);
    result += '\n';
  }
  return result;
}

}  // namespace sharedio
