#include "common/fabric/sampler.h"

#include <algorithm>

#include "common/fabric/sysfs.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"

namespace sharedio {
namespace {

constexpr int longest_pause = 1024;  // Samples.
constexpr Duration survey_deadline = 15s;
constexpr std::string_view master_state = "3";

ManagerSurvey parse_survey(std::string_view text) {
  ManagerSurvey survey{.answers = true};
  for (const auto line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (words[0] == "silent") survey.answers = false;
    if (words[0] == "counter" && words.size() == 3) {
      survey.counters[std::string(words[1])] = parse_number<std::uint64_t>(words[2]).value_or(0);
    }
    if (words[0] == "manager" && words.size() >= 6) {
      survey.managers.push_back({.guid = std::string(words[1]),
                                 .lid = parse_number<std::uint32_t>(words[2]).value_or(0),
                                 .priority = parse_number<int>(words[3]).value_or(0),
                                 .master = words[4] == master_state,
                                 .description = std::string(words[5].begin(), line.end())});
    }
  }
  return survey;
}

}  // namespace

std::optional<std::uint64_t> Sampler::read_counter(const std::string& path) {
  const auto failing = failing_.find(path);
  if (failing != failing_.end() && failing->second.left-- > 0) return std::nullopt;
  const auto text = read_attribute(path);
  if (text || errno == ENOENT) {
    if (failing != failing_.end()) failing_.erase(failing);
    return text ? parse_number<std::uint64_t>(*text) : std::nullopt;
  }
  if (failing == failing_.end()) {
    log("cannot read {}: {}", path, std::generic_category().message(errno));
  }
  Backoff& backoff = failing_[path];
  backoff.left = backoff.pause = std::clamp(backoff.pause * 4, 1, longest_pause);
  return std::nullopt;
}

std::vector<Reading> Sampler::read(const History& history) {
  std::vector<Reading> readings;
  for (const auto& known : history.ports) {
    Port port{.device = known.port.device, .number = known.port.number};
    const std::string directory = port_directory(sysfs_, port);
    port.state = read_port_state(sysfs_, port);
    if (port.state.empty()) continue;
    port.rate = read_attribute(directory + "/rate").value_or("");
    for (const auto& kind : counter_kinds) {
      if (const auto value = read_counter(directory + "/counters/" + kind.name)) {
        port.counters[kind.name] = *value;
      }
    }
    if (port.counters.empty()) port.counters = known.survey.counters;
    readings.push_back(
        {.port = std::move(port), .celsius = read_celsius(sysfs_, known.port.device)});
  }
  return readings;
}

ManagerSurvey survey_managers(const std::string& sysfs, const Port& port, std::string& why_not) {
  Names command{installed_path("libexec/sharedio/sharedio-managers"), port.device,
                std::to_string(port.number)};
  if (list_directory(port_directory(sysfs, port) + "/counters").empty()) {
    command.emplace_back("counters");
  }
  try {
    const Outcome outcome = run(command, survey_deadline);
    if (outcome.ok()) return parse_survey(outcome.output);
    why_not = "the helper " + outcome.describe();
  } catch (const std::exception& error) {
    why_not = error.what();
  }
  return {};
}

}  // namespace sharedio
