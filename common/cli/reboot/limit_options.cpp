#include "common/cli/reboot/limit_options.h"

#include <fmt/core.h>

#include "common/core/error.h"
#include "common/os/calendar.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

std::size_t count_in(const char* option, const std::string& text, std::size_t least = 1) {
  const auto count = parse_number<std::size_t>(trim(text));
  if (!count || *count < least)
    throw InputError(fmt::format("{} must be a whole number, and {} or more", option, least));
  return *count;
}

}  // namespace

void LimitOptions::add_to(Command& command) {
  command.add("--max-trays", max_trays,
              "The most trays that are out at a time, failed ones included (default: a tenth, "
              "and at least 8)");
  command.add("--max-per", shares,
              "The same for all rolls together, such as partition=10% or switch=2");
  command.add("--canary", canaries, "So many trays must pass before any other begins");
  command.add("--max-failed", max_failed, "Stop once so many trays have failed");
  command.add("--window", window, "When a tray may begin, such as 'Mon-Thu 08:00-16:00'");
  command.add("--deadline", deadline,
              "No tray begins from then on: 2026-12-25T18:40, 12h, 7d or none");
}

void LimitOptions::apply(RollSpec& spec) const {
  if (!max_trays.empty()) spec.max_trays = count_in("--max-trays", max_trays);
  if (!canaries.empty()) spec.canaries = count_in("--canary", canaries);
  // To allow none is to stop at the first.
  if (!max_failed.empty())
    spec.max_failed = std::max<std::size_t>(count_in("--max-failed", max_failed, 0), 1);
  std::ranges::for_each(shares, parse_share);
  if (!shares.empty()) spec.shares = shares;
  if (!window.empty()) parse_window(spec.window = window);
  if (deadline.empty()) return;
  spec.deadline = lower(deadline) == "none"
                      ? WallTime{}
                      : parse_time("--deadline", deadline, now().wall, Direction::ahead);
}

}  // namespace sharedio
