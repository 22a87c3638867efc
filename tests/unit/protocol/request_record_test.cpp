#include "common/protocol/request_record.h"

#include <gtest/gtest.h>

#include "common/core/hold.h"

namespace sharedio {
namespace {

TEST(AResumedNode, CancelsOnlyACallThatCameBeforeItsRequestWasTaken) {
  const WallTime taken(1'800'000'000s);
  const Record request{.cause = Cause::request, .claim = request_name(taken, "gate")};
  EXPECT_EQ(parse_record(format_record(request)).value().claim, request.claim);
  Node node{.hold = format_hold({}, request)};
  const SlurmSettings settings{.return_to_service = 2};
  EXPECT_TRUE(is_resumed_since(node, settings, taken - 5s, taken + 1h));
  EXPECT_FALSE(is_resumed_since(node, settings, taken + 1s, taken + 1h));
  // The timeout of a reboot opens a node too, and 24.11 keeps its mark.
  node.reason = "reboot issued : reboot timed out";
  EXPECT_FALSE(is_resumed_since(node, settings, taken - 5s, taken + 1h));
  node.reason.clear();
  node.hold = format_hold({.reboot_requested = true}, request);
  EXPECT_TRUE(is_resumed_since(node, settings, taken, taken + 5s));
  EXPECT_FALSE(is_resumed_since(node, settings, taken, taken + 1h));
}

TEST(ARebootThatWeHaveAskedFor, KeepsItsDownIfItIsTakenForANewOne) {
  Record request{.cause = Cause::request,
                 .text = "t",
                 .stage = Stage::asked,
                 .next = NextState::down,
                 .claim = "a"};
  Node node{.drain = true, .reboot_requested = true, .reason = format_record(request)};
  EXPECT_EQ(request_from(node).next, NextState::down);
  // This one is an admin's.
  request.stage = Stage::waiting;
  node.reason = format_record(request);
  EXPECT_EQ(request_from(node).next, NextState::none);
}

}  // namespace
}  // namespace sharedio
