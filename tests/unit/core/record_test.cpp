#include "common/core/hold.h"

#include <gmock/gmock.h>

namespace sharedio {
namespace {

// Sites have this text stored in Slurm, so every later release must read it.
TEST(Record, ReadsFormatOne) {
  EXPECT_EQ(parse_record("sharedio: n001 is busy; fw [sio1 request stage=asked next=down "
                         "boot=0a1b2c3d job=7 port=mlx5_0/1 until=99 drain fail down spans off "
                         "cycled forget marks=i was=2 later=1]"),
            (Record{.cause = Cause::request,
                    .text = "n001 is busy",
                    .earlier = {"fw : reboot issued", true, true, true},
                    .stage = Stage::asked,
                    .next = NextState::down,
                    .boot = "0a1b2c3d",
                    .job = 7,
                    .spans = true,
                    .port = "mlx5_0/1",
                    .off = true,
                    .cycled = true,
                    .forget = true,
                    .until = WallTime(99s)}));
}

TEST(Record, AnyEarlierReasonComesBackAsItWas) {
  const std::string inner = format_record({.cause = Cause::service, .text = "t", .earlier = {"x"}});
  for (const auto& reason : Names{"", "a; b", "] [sio1 link was=1]", "ü\n", inner, "reboot issued",
                                  "fw : reboot issued : reboot timed out"}) {
    const Record record{.cause = Cause::link, .text = "n1; down", .earlier = {reason}};
    EXPECT_EQ(parse_record(format_record(record)), record) << reason;
    // Slurm would replace a reason that has these words in it.
    EXPECT_FALSE(contains(format_record(record), "reboot issued"));
  }
}

TEST(Record, OtherTextIsNotOurs) {
  for (const char* reason :
       {"", "sharedio: by hand", "NHC: x [sio1 link]", "sharedio: [sio1 link]x",
        "sharedio: x [sio2 link]", "sharedio: x [sio1 link was=99]"}) {
    EXPECT_FALSE(parse_record(reason)) << reason;
  }
}

TEST(Record, WhatSlurmAppendsAsItSetsANodeDownLeavesOurTextOurs) {
  const std::string ours = format_record(
      {.cause = Cause::service, .text = "repair: n2", .earlier = {.reason = "fan [3]"}});
  EXPECT_EQ(without_down_marks(ours + " : Not responding"), ours);
  EXPECT_EQ(without_down_marks(ours + " : reboot issued : Not responding"),
            ours + " : reboot issued");
  EXPECT_EQ(without_down_marks(ours + " : Not responding : reboot issued"),
            ours + " : reboot issued");
  EXPECT_EQ(without_down_marks(ours + " : ResumeTimeout reached"), "ResumeTimeout reached");
  EXPECT_EQ(without_down_marks("resumed : Not responding"), "Not responding");
  const std::string on_top = format_record({.cause = Cause::service,
                                            .text = "repair: n2",
                                            .earlier = {.reason = ours + " : Not responding"}});
  for (const std::string& other :
       Names{"", "Not responding", "fan [3] : Not responding", "resumed : reboot issued", on_top})
    EXPECT_EQ(without_down_marks(other), other);
}

TEST(Record, TextLeftOnAResumedNodeIsNotInForce) {
  Node node{.reason = format_record({.cause = Cause::request, .text = "t"})};
  EXPECT_FALSE(record_of(node));
  node.drain = true;
  EXPECT_TRUE(record_of(node));
}

}  // namespace
}  // namespace sharedio
