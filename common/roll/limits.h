// When a roll may take a tray, and how many at a time.
#pragma once

#include <string>
#include <vector>

#include "common/core/text.h"
#include "common/core/time.h"

namespace sharedio {

// For a time that cannot be known, or that never comes.
inline constexpr WallTime unknown_time = WallTime::max();

// One day's part of --window. It may end on the next day.
struct WeekSpan {
  int weekday = 0;  // From Monday.
  std::chrono::minutes from{};
  std::chrono::minutes to{};

  bool operator==(const WeekSpan&) const = default;
};

// "Mon-Thu 08:00-16:00", "Sat,Sun", "22:00-06:00", or several with ';' between. Throws InputError.
std::vector<WeekSpan> parse_window(std::string_view text);

// The same, on the calendar.
class Window {
 public:
  struct Opening {
    WallTime from;
    WallTime to;
  };

  // Always open.
  Window() : openings_(1, {WallTime{}, unknown_time}) {}
  explicit Window(std::vector<Opening> openings);

  // The first moment from then on at which it is open.
  WallTime next_open(WallTime time) const;
  bool is_open(WallTime time) const { return next_open(time) == time; }

 private:
  std::vector<Opening> openings_;  // In order, and apart.
};

// One --max-per.
struct Share {
  bool of_switch = false;  // Or else of a partition.
  std::size_t count = 0;
  bool is_percent = false;

  std::size_t of(std::size_t trays) const { return is_percent ? trays * count / 100 : count; }
};

// "partition=10%" or "switch=2". Throws InputError.
Share parse_share(std::string_view text);

// Of the trays that have one of these nodes, only so many may be out, for all rolls together.
struct TrayGroup {
  std::string name;  // "partition main"
  std::size_t limit = 0;
  Names nodes;
};

}  // namespace sharedio
