#include "common/runner/off_watch.h"

#include <gmock/gmock.h>

namespace sharedio {
namespace {

TEST(OffWatch, ANodeIsOffOnceItIsDark) {
  OffWatch watch;
  EXPECT_FALSE(watch.sees_off(Presence::runs, 1s, 15s));
  EXPECT_FALSE(watch.sees_off(Presence::runs, 1h, 15s));
  EXPECT_FALSE(watch.sees_off(Presence::refuses, 1h + 1s, 15s));
  EXPECT_TRUE(watch.sees_off(Presence::dark, 1h + 2s, 15s));
}

TEST(OffWatch, ARefusalCountsOnlyOnceItHasLasted) {
  OffWatch watch;
  EXPECT_FALSE(watch.sees_off(Presence::refuses, 100s, 15s));
  EXPECT_FALSE(watch.sees_off(Presence::runs, 110s, 15s));
  EXPECT_FALSE(watch.sees_off(Presence::refuses, 120s, 15s));
  EXPECT_FALSE(watch.sees_off(Presence::refuses, 134s, 15s));
  EXPECT_TRUE(watch.sees_off(Presence::refuses, 135s, 15s));
}

}  // namespace
}  // namespace sharedio
