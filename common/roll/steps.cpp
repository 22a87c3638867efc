#include "common/roll/steps.h"

#include <fmt/core.h>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/core/syntax.h"

namespace sharedio {
namespace {

constexpr std::size_t max_steps = 100;
// Far more than CommandTimeout, since a flash that is killed may leave an adapter dead.
constexpr std::chrono::seconds long_timeout = 1h;
// To seal the tray for a step, and to see its end.
constexpr std::chrono::seconds step_overhead = 2s;

RollStep::Side side_in(const Pair& pair) {
  using enum RollStep::Side;
  return pair.choice<RollStep::Side>({{"host", host}, {"clients", clients}, {"all", all}});
}

RollStep task_step(const Line& line, const Pair& name) {
  allow_only(line, {"Task", "On", "Timeout", "Takes"});
  if (!is_node_name(name.value)) name.reject("the name of a task in sharedio.conf");
  const Pair* on = find_pair(line, "On");
  return {.kind = RollStep::Kind::task,
          .side = on != nullptr ? side_in(*on) : RollStep::Side::all,
          .task = lower(name.value),
          .timeout = long_timeout,
          .text = fmt::format("Task={} On={}", lower(name.value), on ? lower(on->value) : "all")};
}

RollStep command_step(const Line& line, const char* key, RollStep::Kind kind,
                      std::chrono::seconds timeout) {
  allow_only(line, {key, "Timeout", "Takes"});
  const Names command = find_pair(line, key)->command();
  for (const char* slip : {"{client}", "{hosts}", "{tray}"}) {
    if (contains(lower(join(command, " ")), slip))
      throw InputError(fmt::format("{} is none of {{host}}, {{clients}} and {{nodes}}", slip));
  }
  return {.kind = kind,
          .command = command,
          .timeout = timeout,
          .text = fmt::format("{}={}", key, printable(split(command.front(), '/').back(), 40))};
}

RollStep plain_step(const Line& line, const Settings& settings) {
  using enum RollStep::Kind;
  if (const Pair* pair = find_pair(line, "Task")) return task_step(line, *pair);
  if (find_pair(line, "Run")) return command_step(line, "Run", run, long_timeout);
  for (const char* key : {"Check", "SkipIf"}) {
    if (find_pair(line, key)) return command_step(line, key, check, settings.command_timeout);
  }
  if (const Pair* pair = find_pair(line, "Reboot")) {
    allow_only(line, {"Reboot", "Takes"});
    return {.kind = reboot,
            .side = side_in(*pair),
            .takes = settings.host_boot_time,
            .text = "Reboot=" + lower(pair->value)};
  }
  const Pair* pair = find_pair(line, "Power");
  if (pair == nullptr) {
    throw InputError(
        fmt::format("unknown step '{}': a step is Task, Reboot, Power, Run, Check or SkipIf",
                    line.front().key));
  }
  allow_only(line, {"Power", "Takes"});
  if (settings.power_on_command.empty() || settings.power_off_command.empty())
    throw InputError("Power= needs PowerOnCommand and PowerOffCommand in sharedio.conf");
  const bool on = pair->choice<bool>({{"off", false}, {"on", true}});
  return {.kind = on ? power_on : power_off,
          .takes = on ? settings.host_boot_time : 0s,
          .text = "Power=" + lower(pair->value)};
}

void check_order(const Steps& steps, const RollStep& next) {
  using enum RollStep::Kind;
  const bool is_off = steps.leave_off(steps.list.size());
  if (is_off && (next.kind == task || next.kind == reboot || next.kind == power_off))
    throw InputError("the tray is off here: put Power=on first");
  if (!is_off && next.kind == power_on) throw InputError("Power=on needs a Power=off before it");
  if (steps.list.size() == max_steps)
    throw InputError(fmt::format("more than {} steps, which is the limit", max_steps));
}

}  // namespace

Names RollStep::nodes_in(const Names& tray) const {
  return {tray.begin() + (side == Side::clients ? 1 : 0),
          side == Side::host ? tray.begin() + 1 : tray.end()};
}

bool Steps::leave_off(std::size_t done) const {
  bool is_off = false;
  for (std::size_t i = 0; i < done; ++i) {
    const auto kind = list[i].kind;
    is_off = kind == RollStep::Kind::power_off || (is_off && kind != RollStep::Kind::power_on);
  }
  return is_off;
}

std::string Steps::place_of(std::size_t done) const {
  return fmt::format("step {} of {} ({})", done + 1, list.size(), list.at(done).text);
}

std::chrono::seconds Steps::takes() const {
  std::chrono::seconds sum{};
  for (const auto& step : list) sum += step.takes + step_overhead;
  return sum;
}

Steps parse_steps(std::string_view text, const std::string& file, const Settings& settings) {
  Steps steps;
  int off_line = 0;
  for_each_line(text, file, [&](const Line& line, int number) {
    RollStep step = plain_step(line, settings);
    step.line = number;
    if (const Pair* pair = find_pair(line, "Timeout")) step.timeout = pair->seconds(1);
    if (const Pair* pair = find_pair(line, "Takes")) step.takes = pair->seconds();
    if (find_pair(line, "SkipIf")) {
      if (steps.skip_if || !steps.empty()) throw InputError("SkipIf comes once, before any step");
      steps.skip_if = std::move(step);
      return;
    }
    check_order(steps, step);
    if (step.kind == RollStep::Kind::power_off) off_line = number;
    steps.list.push_back(std::move(step));
  });
  if (steps.empty()) throw InputError(file + ": has no step");
  if (steps.leave_off(steps.list.size()))
    throw InputError(fmt::format("{}:{}: no Power=on follows this Power=off", file, off_line));
  return steps;
}

Names command_for(const RollStep& step, const Names& tray) {
  const std::pair<std::string_view, std::string> lists[] = {
      {"{host}", tray.front()},
      {"{clients}", compress_hostlist({tray.begin() + 1, tray.end()})},
      {"{nodes}", compress_hostlist(tray)},
      {"{node}", compress_hostlist(tray)}};
  Names command = step.command;
  for (auto& word : command) {
    for (const auto& [name, list] : lists) {
      for (auto at = lower(word).find(name); at != std::string::npos; at = lower(word).find(name))
        word.replace(at, name.size(), list);
    }
  }
  return command;
}

}  // namespace sharedio
