#include "common/roll/limits.h"

#include <fmt/core.h>

#include <array>

#include "common/core/error.h"

namespace sharedio {
namespace {

constexpr int days_in_week = 7;

int weekday_in(std::string_view word) {
  constexpr std::array<std::string_view, days_in_week> names{
      "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
  const std::string day = lower(trim(word));
  for (int i = 0; i < days_in_week && day.size() >= 3; ++i) {
    if (names.at(i).starts_with(day)) return i;
  }
  throw InputError(fmt::format("'{}' is no day of the week", printable(trim(word), 20)));
}

std::vector<int> weekdays_in(std::string_view text) {
  std::vector<int> days;
  for (const auto item : split(text.empty() ? "Mon-Sun" : text, ',')) {
    const auto dash = item.find('-');
    const int last = weekday_in(item.substr(dash + 1));
    days.push_back(weekday_in(item.substr(0, dash)));
    while (days.back() != last) days.push_back((days.back() + 1) % days_in_week);
  }
  return days;
}

std::chrono::minutes time_of_day(std::string_view word) {
  const auto parts = split(trim(word), ':');
  const unsigned hour = parse_number<unsigned>(parts.front()).value_or(99);
  const unsigned minute = parts.size() == 2 ? parse_number<unsigned>(parts[1]).value_or(99) : 99;
  if (minute > 59 || hour > 24 || (hour == 24 && minute > 0))
    throw InputError(fmt::format("'{}' is no time of day", printable(trim(word), 20)));
  return std::chrono::minutes(60 * hour + minute);
}

void add_spans(std::string_view text, std::vector<WeekSpan>& spans) {
  if (text.empty()) throw InputError("a part of it is empty");
  const auto digit = std::min(text.find_first_of("0123456789"), text.size());
  WeekSpan span{.to = 24h};
  if (digit < text.size()) {
    const auto times = split(text.substr(digit), '-');
    if (times.size() != 2) throw InputError("it needs a time at which it opens, and one to close");
    span = {.from = time_of_day(times[0]), .to = time_of_day(times[1])};
    if (span.from == span.to || span.from == 24h) throw InputError("it never opens");
    if (span.to < span.from) span.to += 24h;
  }
  for (const int day : weekdays_in(trim(text.substr(0, digit))))
    spans.push_back({day, span.from, span.to});
}

}  // namespace

std::vector<WeekSpan> parse_window(std::string_view text) try {
  constexpr std::size_t max_window_size = 1000;
  if (text.size() > max_window_size)
    throw InputError(fmt::format("it is longer than {} bytes", max_window_size));
  std::vector<WeekSpan> spans;
  for (const auto part : split(text, ';')) add_spans(trim(part), spans);
  return spans;
} catch (const InputError& error) {
  throw InputError(fmt::format("--window '{}': {}. It takes the like of 'Mon-Thu 08:00-16:00'",
                               printable(text, 60), error.what()));
}

Window::Window(std::vector<Opening> openings) {
  std::ranges::sort(openings, {}, &Opening::from);
  for (const auto& opening : openings) {
    if (openings_.empty() || openings_.back().to < opening.from) openings_.push_back(opening);
    openings_.back().to = std::max(openings_.back().to, opening.to);
  }
}

WallTime Window::next_open(WallTime time) const {
  const auto opening = std::ranges::upper_bound(openings_, time, {}, &Opening::to);
  return opening == openings_.end() ? unknown_time : std::max(time, opening->from);
}

Share parse_share(std::string_view text) {
  const auto parts = split(text, '=');
  const std::string kind = lower(trim(parts.front()));
  auto number = trim(parts.back());
  Share share{.of_switch = kind == "switch", .is_percent = number.ends_with('%')};
  if (share.is_percent) number = trim(number.substr(0, number.size() - 1));
  const auto count = parse_number<std::uint32_t>(number);
  if (parts.size() != 2 || (!share.of_switch && kind != "partition") || !count ||
      (share.is_percent && *count > 100)) {
    throw InputError(fmt::format(
        "--max-per is '{}', but takes the like of partition=10% or switch=2", printable(text, 40)));
  }
  share.count = *count;
  if (share.count == 0)
    throw InputError(fmt::format("--max-per {} lets no tray out", printable(text, 40)));
  return share;
}

}  // namespace sharedio
