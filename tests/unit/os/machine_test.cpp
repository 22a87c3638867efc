#include "common/os/machine.h"
#include "common/os/calendar.h"

#include <gtest/gtest.h>

#include "common/core/error.h"

namespace sharedio {
namespace {

TEST(Times, AreReadAsTheyAreTyped) {
  const auto read = [](const char* text) { return local_time(parse_time("--since", text, {})); };
  EXPECT_EQ(read("2026-12-25"), "2026-12-25T00:00:00");
  EXPECT_EQ(read(" 2026-12-25T18:40 "), "2026-12-25T18:40:00");
  EXPECT_EQ(read("2026-7-5 08:40:07"), "2026-07-05T08:40:07");
  EXPECT_EQ(parse_time("--since", "2H", WallTime(9000s)), WallTime(1800s));
  for (const char* bad : {"", "5", "-1d", "2026-02-30", "25/12/2026", "2026-12-25T25:00", "1w"})
    EXPECT_THROW(read(bad), InputError) << bad;
}

}  // namespace
}  // namespace sharedio
