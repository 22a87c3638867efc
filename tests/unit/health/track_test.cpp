#include <gtest/gtest.h>

#include "common/core/record.h"
#include "tests/unit/health/story.h"

namespace sharedio {
namespace {

using enum EventKind;

TEST(Track, PlannedDropsAndTheirErrorsAreNoFlaps) {
  Story story;
  for (int i = 0; i < 10; ++i) {
    story.moment.planned = true;
    story.port.counters["symbol_error"] += 500;
    story.drop();
    story.moment.planned = false;
    story.pass(5s);
  }
  EXPECT_EQ(story.history.fault, "");
  EXPECT_EQ(story.history.ports[0].drops, 0U);
  EXPECT_EQ(story.history.ports[0].planned_drops, 10U);
}

TEST(Track, AFlapKeepsItsTextAndClearsOnlyAfterAQuietPeriod) {
  Story story;
  for (int i = 0; i < 3; ++i) story.drop();
  EXPECT_EQ(story.history.fault, "");
  story.drop(1000s);
  const std::string fault = "link flaps: mlx5_0/1 dropped 4 times within 600 s";
  EXPECT_EQ(story.history.fault, fault);
  story.drop(1799s);
  EXPECT_EQ(story.history.fault, fault);
  story.pass(1s);
  EXPECT_EQ(story.history.fault, "");
  EXPECT_EQ(story.events(drop).size(), 5U) << "link_downed tells of the same drops";
}

TEST(Track, ErrorsPastTheLimitAreAFaultThatATrickleDoesNotProlong) {
  Story story;
  story.port.counters["symbol_error"] = 120;
  story.pass(60s);
  EXPECT_EQ(story.history.fault, "");
  for (int minute = 0; minute < 70; ++minute) {
    ++story.port.counters["symbol_error"];
    story.pass(60s);
    EXPECT_TRUE(minute > 0 || contains(story.history.fault, "symbol_error +121"));
  }
  EXPECT_EQ(story.history.fault, "");
  EXPECT_EQ(story.events(unfit).size(), 1U);
}

TEST(Track, TheErrorsOfAPulledCableAreEvidenceButNoFault) {
  Story story;
  story.port.counters["symbol_error"] = 65535;
  story.drop();
  EXPECT_EQ(story.history.fault, "");
  EXPECT_EQ(story.events(drop).at(0).errors, (Counters{{"symbol_error", 65535}}));
  EXPECT_EQ(story.events(EventKind::saturated).size(), 1U);
}

TEST(Track, ACounterThatFallsWasReset) {
  const auto changes = changes_between({{"symbol_error", 900}}, {{"symbol_error", 4}});
  EXPECT_TRUE(changes.reset);
  EXPECT_EQ(changes.errors, (Counters{{"symbol_error", 4}}));
}

TEST(Track, ADropCarriesWhatSurroundedIt) {
  Story story;
  story.port.counters["port_rcv_data"] = 60 * 3'125'000'000ULL;
  story.pass(60s);
  story.celsius = 84;
  story.moment.jobs = {4711};
  story.drop(3s);
  story.port.sm_lid = 7;
  story.look();
  EXPECT_EQ(describe_surroundings(story.events(drop).at(0)),
            "84 C, 100.0 Gb/s, a failover, job 4711, down for 5 s");
}

TEST(Track, AFailoverThatTheSurveyAndThePortBothTellOfCountsOnce) {
  for (const bool port_first : {false, true}) {
    Story story;
    const auto survey = [&](const char* guid, std::uint32_t lid) {
      track_survey(story.history, story.history.ports[0],
                   {.answers = true, .managers = {{.guid = guid, .lid = lid, .master = true}}},
                   story.now());
    };
    survey("a", 1);
    story.drop(11s);
    story.port.sm_lid = 2;
    if (port_first) story.look();
    survey("b", 2);
    story.look();
    EXPECT_EQ(story.events(failover).size(), 1U);
    EXPECT_FALSE(story.events(drop).at(0).failover);
  }
}

TEST(Track, ARenamedDeviceHasNotDropped) {
  Story story;
  story.port.node_guid = "0c42:a103:0000:0010";
  story.look();
  story.port.device = "ibp65s0";
  story.look();
  EXPECT_EQ(story.history.ports.size(), 1U);
  EXPECT_TRUE(story.history.events.empty());
}

TEST(Track, TheHistoryIsBoundedAndNoiseDoesNotPushDropsOut) {
  Story story;
  story.drop();
  for (int i = 0; i < 1000; ++i) {
    story.celsius = i % 2 == 0 ? 90 : 50;
    story.pass(60s);
  }
  EXPECT_EQ(story.history.events.size(), max_events);
  EXPECT_EQ(story.events(drop).size(), 1U);
}

TEST(Admission, NodesThatDrainedTogetherAgreeOnWhoStays) {
  SlurmView view;
  for (int i = 10; i < 40; ++i) view.nodes.push_back({.name = "n" + std::to_string(i)});
  for (int i = 0; i < 5; ++i) {
    view.nodes[i].drain = true;
    view.nodes[i].reason = format_record({.cause = Cause::health, .text = "flaps"});
    view.nodes[i].reason_time = WallTime(i == 4 ? 100s : 101s);
  }
  Names staying;
  for (const auto& node : view.nodes) {
    if (has_room_to_drain(view, node.name, 2, 10)) staying.push_back(node.name);
  }
  EXPECT_EQ(staying, (Names{"n10", "n11", "n14"}));
  EXPECT_FALSE(has_room_to_drain(view, "n14", 2, 0));
}

TEST(Admission, TenThousandUnfitNodesCountAFewAtATime) {
  std::map<long, int> counts_by_minute;
  for (int i = 0; i < 10'000; ++i) {
    History history{.node = "n" + std::to_string(i), .standing = Standing::waiting};
    Admission admission;
    Uptime now{};
    while (!admission.must_count(history, false, 10'000, now)) now += 1min;
    ++counts_by_minute[now / 1min];
  }
  for (const auto& [minute, count] : counts_by_minute) EXPECT_LT(count, 12 * 60) << minute;
}

TEST(Admission, ASilentControllerIsNoPermission) {
  History history{.standing = Standing::waiting};
  Admission admission;
  ASSERT_TRUE(admission.must_count(history, false, 2, 0s));
  admission.counted(history, std::nullopt, 2, 0s);
  EXPECT_FALSE(history.drains());
  EXPECT_FALSE(admission.must_count(history, false, 2, 1s));
  EXPECT_TRUE(admission.must_count(history, false, 2, 10s));
}

}  // namespace
}  // namespace sharedio
