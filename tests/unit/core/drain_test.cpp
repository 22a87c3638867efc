#include "common/core/drain.h"

#include <gmock/gmock.h>

namespace sharedio {
namespace {

const Record service{.cause = Cause::service, .text = "n002 out for repair"};

Node drained_with(const Record& record) {
  return {.name = "n002",
          .drain = true,
          .reason = format_record(record),
          .hold = format_hold({}, record)};
}

TEST(Clearing, SparesADrainThatCameAfterTheReading) {
  const Change clear{
      .kind = Change::Kind::clear_reason, .node = "n", .reason = format_record(service)};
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
    EXPECT_EQ(undo_record(drained, record), (Changes{{.kind = kind, .reason = reason, .hold = ""}}))
        << story;
  }
}

TEST(Drain, TheDownAfterOurPowerCycleStaysOursUnderTheNextClaim) {
  const Record power{.cause = Cause::power, .text = "t", .cycled = true};
  const Claim roll{ClaimKind::roll, "a", 1, ClaimStage::waiting};
  const Changes changes = let_go(drained_with(power), power, {roll}, true);
  const Record shown = parse_record(changes.at(0).reason).value();
  EXPECT_EQ(shown.cause, Cause::roll);
  EXPECT_TRUE(is_down_by_us({.down = true}, shown));
}

TEST(Drain, WithoutADaemonItStaysForAPendingRebootWithANextState) {
  Node node = drained_with(service);
  node.reboot_requested = true;
  EXPECT_EQ(let_go(node, service, {}, false).at(0).kind, Change::Kind::undrain);
  node.next = NextState::down;
  EXPECT_EQ(parse_record(let_go(node, service, {}, false).at(0).reason).value().cause,
            Cause::released);
}

TEST(Drain, APowerOffThatWaitsDoesNotHideOneThatHasHappened) {
  const Claim waits{ClaimKind::power, "a", 1, ClaimStage::waiting};
  const Claim off{.kind = ClaimKind::power, .id = "b", .stage = ClaimStage::sealed, .left = true};
  EXPECT_EQ(claimed_record({.name = "n001"}, {waits, off}).value().claim, "b");
  EXPECT_EQ(claimed_record({.name = "n001"}, {off, waits}).value().claim, "b");
}

TEST(Hold, AnUndrainLeavesTheReasonOfTheDownBeneath) {
  const Node down{.name = "n002", .down = true, .reason = "psu"};
  Node undrained = drained_with(on_top_of(down, service));
  undrained.down = true;
  undrained.drain = false;
  EXPECT_EQ(on_top_of(undrained, service).earlier, (Earlier{.reason = "psu", .down = true}));
}

TEST(Hold, AReasonThatIsNotOursIsADrainUnlessItCameWithARebootOrADown) {
  const struct {
    const char* story;
    void (*command)(Node&);
    Earlier beneath;
  } scenarios[] = {
      {"a drain", [](Node&) {}, {.reason = "theirs", .drain = true}},
      {"a reboot", [](Node& node) { node.reboot_requested = true; }, {.reason = "theirs"}},
      {"a DOWN", [](Node& node) { node.down = true; }, {.reason = "theirs", .down = true}},
      {"a reboot that is over",
       [](Node& node) { node.reason += " : reboot issued"; },
       {.reason = "theirs : reboot issued"}},
  };
  for (const auto& [story, command, beneath] : scenarios) {
    Node node = drained_with(service);
    node.reason = "theirs";
    command(node);
    EXPECT_EQ(record_of(node).value().earlier, beneath) << story;
    EXPECT_EQ(record_of(node).value().cause, Cause::service) << story;
  }
}

TEST(Hold, ADrainOfANodeThatHadItsRebootAlreadyIsTheAdmins) {
  Node node{.name = "n002", .drain = true, .reboot_requested = true, .reason = "dimm"};
  node.hold = format_hold(node, service);
  EXPECT_TRUE(record_of(node).value().earlier.drain);
}

TEST(Hold, TellsAnAdminsResumeFromOurOwn) {
  const Record request{.cause = Cause::request, .earlier = {.reason = "a, b] c", .drain = true}};
  const Node resumed{.name = "n002", .hold = drained_with(request).hold};
  EXPECT_FALSE(record_of(resumed));
  EXPECT_EQ(lifted_record(resumed), request);

  const Change first = resume_under(drained_with(request), request).front();
  const Node cut_off{.name = "n002", .hold = first.hold.value()};
  EXPECT_EQ(record_of(cut_off), request);
  EXPECT_FALSE(lifted_record(cut_off));
}

TEST(Hold, AnAdminsDrainOfAnInvalidHostOutlastsItsReboot) {
  for (const auto& [reason, next] : {std::pair("Low RealMemory (reported:1)", NextState::resume),
                                     std::pair("Low water in the loop", NextState::none)}) {
    Node node = drained_with({.cause = Cause::request, .next = NextState::resume});
    node.invalid = true;
    node.reason = reason;
    EXPECT_EQ(record_of(node).value().next, next) << reason;
  }
}

TEST(Converge, WritesNothingOnceTheNodeShowsWhatIsWanted) {
  EXPECT_EQ(converge(drained_with(service), service), Changes());
}

TEST(Converge, NotesItsDrainOnlyTogetherWithTheDrain) {
  Node node = drained_with(service);
  node.hold.clear();  // A script has replaced the Comment.
  EXPECT_EQ(converge(node, service), Changes{put_record(node, service)});
}

TEST(Converge, TheStrongestClaimGivesTheReason) {
  const auto claim = [](ClaimKind kind, const char* id, Names nodes) {
    return Claim{.kind = kind,
                 .id = id,
                 .stage = ClaimStage::waiting,
                 .nodes = std::move(nodes),
                 .text = id};
  };
  const Claims claims{claim(ClaimKind::roll, "a", {}), claim(ClaimKind::service, "b", {"n002"})};
  EXPECT_EQ(claimed_record({.name = "n001"}, claims).value().text, "roll due: n001 a");
  EXPECT_EQ(claimed_record({.name = "n002"}, claims).value().text, "repair: n002 b");
}

TEST(Drain, ADrainThatTheRebootEndsIsNotPutBack) {
  const Node node{.down = true, .drain = true, .reboot_issued = true, .next = NextState::down};
  EXPECT_FALSE(on_top_of(node, service).earlier.drain);
}

}  // namespace
}  // namespace sharedio
