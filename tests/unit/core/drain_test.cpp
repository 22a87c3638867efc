#include "common/core/drain.h"

#include <gmock/gmock.h>

namespace sharedio {
namespace {

const Record service{.cause = Cause::service, .text = "n002 out for repair"};

Node drained_with(const Record& record) {
  return {.name = "n002", .drain = true, .reason = format_record(record)};
}

TEST(Clearing, SparesADrainThatCameAfterTheReading) {
  const Change clear{.kind = Change::Kind::clear_reason, .node = "n", .reason = "sharedio: old"};
  EXPECT_EQ(clearing({.name = "n", .reason = clear.reason}, clear).at(0).reason, "resumed");
  EXPECT_EQ(clearing({.name = "n", .drain = true, .reason = "bad dimm"}, clear), Changes());
}

TEST(Drain, UndoingReturnsTheNodeToWhatItWas) {
  using enum Change::Kind;
  const struct {
    const char* story;
    Node found;
    Change::Kind kind;
    const char* reason;
  } scenarios[] = {
      {"a node at work", {}, undrain, "resumed"},
      {"an admin's drain", {.drain = true, .reason = "dimm"}, drain, "dimm"},
      {"an admin's FAIL", {.fail = true, .reason = "dimm"}, fail, "dimm"},
      {"a DOWN node stays down", {.down = true, .reason = "psu"}, undrain, "psu"},
  };
  for (const auto& [story, found, kind, reason] : scenarios) {
    const Record record = on_top_of(found, {.cause = Cause::service, .text = "t", .cycled = true});
    Node drained = found;
    drained.drain = !found.fail;
    EXPECT_EQ(undo_record(drained, record), (Changes{{.kind = kind, .reason = reason}})) << story;
  }
}

TEST(Drain, AnOutageGoesUnderAWaitingRequestAndComesOutAgain) {
  const Record request{.cause = Cause::request, .earlier = {.reason = "dimm", .drain = true}};
  const Record both = begin_outage(drained_with(request), service);
  EXPECT_EQ(both.cause, Cause::request);
  EXPECT_EQ(outage_in(both).value().text, service.text);
  EXPECT_EQ(end_outage("n002", both), request);
}

TEST(Drain, AnAdminsNewDrainKeepsTheOutageOnTopOfIt) {
  Record request = with_outage({.cause = Cause::request}, service);
  const Earlier admins{.reason = "dimm", .drain = true};
  set_beneath(request, admins);
  EXPECT_EQ(outage_in(request).value().earlier, admins);
}

TEST(Drain, AnOutageOutlastsAnAsapRebootThatWasPendingBeforeIt) {
  Node node = drained_with(service);
  node.reboot_issued = node.asap_drain = true;
  node.next = NextState::resume;
  const Record request = request_from(node);
  EXPECT_TRUE(outage_in(request));
  EXPECT_EQ(request.next, NextState::none);
}

TEST(Drain, ADrainThatTheRebootEndsIsNotPutBack) {
  const Node node{.down = true, .drain = true, .reboot_issued = true, .next = NextState::down};
  EXPECT_FALSE(on_top_of(node, service).earlier.drain);
}

}  // namespace
}  // namespace sharedio
