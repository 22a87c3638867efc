#include "common/os/calendar.h"

#include <fmt/core.h>

#include <ctime>

#include "common/core/error.h"
#include "common/core/text.h"

namespace sharedio {

WallTime parse_time(const char* what, const std::string& text, WallTime now, Direction direction) {
  const std::string word = lower(trim(text));
  constexpr std::pair<char, std::chrono::seconds> units[] = {
      {'s', 1s}, {'m', 1min}, {'h', 1h}, {'d', 24h}};
  for (const auto& [letter, unit] : units) {
    const auto count = word.ends_with(letter)
                           ? parse_number<std::uint32_t>(word.substr(0, word.size() - 1))
                           : std::nullopt;
    if (count && direction == Direction::ahead) return now + *count * unit;
    if (count) return std::max(now - *count * unit, WallTime(1s));
  }
  for (const char* form :
       {"%Y-%m-%dt%T", "%Y-%m-%dt%R", "%Y-%m-%d %T", "%Y-%m-%d %R", "%Y-%m-%d"}) {
    std::tm parts{.tm_isdst = -1};
    const char* end = ::strptime(word.c_str(), form, &parts);
    const int day = parts.tm_mday;
    const std::time_t time = std::mktime(&parts);
    if (end != nullptr && *end == '\0' && time > 0 && parts.tm_mday == day)
      return WallTime(std::chrono::seconds(time));
  }
  throw InputError(fmt::format(
      "{} is '{}', but takes a time such as 2026-12-25, 2026-12-25T18:40, 90m, 12h or 7d", what,
      printable(text, 40)));
}

LocalTime on_local_clock(WallTime day, int days_later, std::chrono::minutes time) {
  const std::time_t seconds = day.time_since_epoch().count();
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  parts.tm_mday += days_later;
  parts.tm_hour = parts.tm_sec = 0;
  parts.tm_min = static_cast<int>(time.count());
  parts.tm_isdst = -1;
  const WallTime moment{std::chrono::seconds(std::mktime(&parts))};
  return {moment, (parts.tm_wday + 6) % 7};
}

}  // namespace sharedio
