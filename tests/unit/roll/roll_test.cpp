#include <gtest/gtest.h>

#include <random>

#include "common/core/backfill.h"
#include "common/roll/forecast.h"
#include "tests/unit/roll/site.h"

namespace sharedio {
namespace {

TEST(Roll, DrainsThenLooksThenRebootsBothNodes) {
  Site site(1);
  EXPECT_EQ(site.round(), "draining");
  site.start_job("c0", 1min);  // It landed just before the drain.
  EXPECT_EQ(site.rounds(3), "draining");
  EXPECT_TRUE(site.reboots.empty());
  site.view.jobs->clear();
  EXPECT_EQ(site.round(), "rebooting");
  EXPECT_EQ(site.reboots.size(), 2U);
  EXPECT_EQ(site.rounds(4), "done");
  EXPECT_TRUE(roll_is_over(site.moves));
}

TEST(Roll, AClientThatCannotRebootFailsItsTrayThoughItIsSuspendedMeanwhile) {
  Site site(1);
  EXPECT_EQ(site.round(), "draining");
  EXPECT_EQ(site.round(), "rebooting");
  const Record request{.cause = Cause::request, .text = "c0 cannot reboot", .stage = Stage::failed};
  Node& client = site.node("c0");
  client.down = client.reboot_issued = false;
  client.powered_down = true;
  site.apply({put_record(client, request)});
  site.boot(site.node("h0"));
  EXPECT_NE(site.rounds(4), "done");
  client.powered_down = false;
  EXPECT_EQ(site.round(), "failed");
}

TEST(Roll, EachTrayIsReservedFromItsLastLimitAndOneWithoutALimitIsDrained) {
  Site site(3, {.max_trays = 2});
  site.start_job("c0", 0s);
  site.start_job("h1", 5h);
  site.start_job("c2", 1h);
  EXPECT_EQ(site.round(), "draining reserved reserved");
  EXPECT_EQ(site.moves[1].turn, site.now + 5h);
  EXPECT_EQ(site.moves[2].turn, site.now + 1h);
}

TEST(Roll, AnEmptyTrayUsesThePlaceOfOneWhoseTimeIsFarOff) {
  Site site(2);
  site.start_job("c0", 1h);
  site.start_job("c1", 2h);
  EXPECT_EQ(site.round(), "reserved reserved");
  site.view.jobs->pop_back();
  EXPECT_EQ(site.round(), "reserved draining");
  site.view.jobs->clear();
  EXPECT_EQ(site.round(), "reserved rebooting");
}

TEST(Roll, TheDrainTakesOverJustBeforeTheReservation) {
  Site site(1);
  site.start_job("c0", 1h);
  EXPECT_EQ(site.round(), "reserved");
  site.now += 1h - drain_lead - 1s;
  EXPECT_EQ(site.round(), "reserved");
  site.now += 1s;
  EXPECT_EQ(site.round(), "draining");
  EXPECT_EQ(site.facts().front().reservation, nullptr);
}

TEST(Roll, ARefusedReservationMeansADrain) {
  Site site(1);
  site.start_job("c0", 1h);
  site.memories[0].no_backfill = true;
  EXPECT_EQ(site.round(), "draining");
}

TEST(Roll, RenewsItsDrainBeforeItLapses) {
  Site site(1);
  site.start_job("c0", 0s);
  for (int i = 0; i < 20; ++i, site.now += site.rules.lease / 4) {
    site.round();
    EXPECT_GE(record_of(site.node("h0")).value().until, site.now + site.rules.lease / 2);
  }
}

TEST(Roll, WaitsForALinkAndThenFailsTheTray) {
  Site site(2);
  EXPECT_EQ(site.rounds(2), "rebooting reserved");
  site.links["c0"] = {.fault = "mlx5_0/1 is INIT"};
  EXPECT_EQ(site.rounds(3), "checking reserved");
  EXPECT_FALSE(roll_is_over(site.moves));
  site.now += site.rules.link_wait_time;
  EXPECT_EQ(site.rounds(2), "failed queued");
  EXPECT_TRUE(roll_is_over(site.moves));
  EXPECT_EQ(record_of(site.node("h0")).value().until, WallTime{});
}

TEST(Roll, AForgottenBootTimeIsNoCauseForASecondReboot) {
  Site site(1);
  ASSERT_EQ(site.rounds(5), "done");
  site.memories = {{}};
  site.node("h0").boot_time = {};
  EXPECT_EQ(site.round(), "queued");
  EXPECT_TRUE(site.moves[0].changes.empty());
}

TEST(Roll, LeavesATrayInServiceAlone) {
  Site site(1);
  site.node("h0").drain = true;
  site.node("h0").reason = format_record({.cause = Cause::service, .text = "h0 out for repair"});
  EXPECT_EQ(site.round(), "skipped");
  EXPECT_EQ(site.moves[0].detail, "h0 out for repair");
  EXPECT_TRUE(site.moves[0].changes.empty());
}

TEST(Roll, ASkippedTrayLeavesAClientThatIsBootingToItsDaemon) {
  Site site(1);
  site.start_job("h0", 0s);
  Node& client = site.node("c0");
  client.drain = client.powered_down = true;
  client.reason = format_record(released(client, {.since = site.now, .cycled = true}));
  ASSERT_EQ(site.round(), "draining");
  site.node("h0").down = true;
  EXPECT_EQ(site.round(), "skipped");
  EXPECT_TRUE(site.node("c0").drain);
  EXPECT_EQ(parse_record(site.node("c0").reason).value().cause, Cause::released);
}

TEST(Roll, AClientThatGoesDownWhileItDrainsIsLeftOut) {
  Site site(1);
  site.start_job("h0", 0s);
  ASSERT_EQ(site.round(), "draining");
  site.node("c0").down = true;
  site.view.jobs->clear();
  EXPECT_EQ(site.rounds(5), "done");
  EXPECT_EQ(site.moves[0].left_out.size(), 1U);
  EXPECT_FALSE(site.node("c0").drain || site.reboots.contains("c0"));
}

TEST(Roll, NamesAClientThatAnotherRebootHasLeftDownAndThatSoMissesItsNextState) {
  Site site(1, {.next = NextState::resume});
  site.start_job("h0", 0s);
  ASSERT_EQ(site.round(), "draining");
  site.settle();
  site.boot(site.node("c0"));
  site.node("c0").down = true;
  site.node("c0").reason = "dimm : reboot complete";
  site.view.jobs->clear();
  EXPECT_EQ(site.rounds(5), "done");
  EXPECT_EQ(site.moves[0].left_out, Names{"c0 is DOWN (dimm : reboot complete)"});
}

TEST(Roll, SealsATrayFromItsRebootUntilItPasses) {
  for (const bool passes : {true, false}) {
    Site site(1, {.has_check = true});
    ASSERT_EQ(site.round(), "draining");
    EXPECT_EQ(seal_on(site.node("h0").claims, "h0"), nullptr);
    for (int i = 0; i < 20; ++i, site.settle(), site.now += site.rules.lease / 4) {
      site.round();
      EXPECT_NE(seal_on(without_lapsed(site.node("h0").claims, site.now + 10s), "h0"), nullptr);
    }
    EXPECT_TRUE(without_lapsed(site.node("h0").claims, site.now + site.rules.lease).empty());
    site.memories[0].check_error = passes ? "" : "wrong kernel";
    if (passes) {
      EXPECT_EQ(site.round(), "checking");  // The nodes get their outcome first.
    }
    EXPECT_EQ(site.round(), passes ? "returning" : "failed");
    EXPECT_EQ(seal_on(without_lapsed(site.node("h0").claims, site.now + 24h), "h0") == nullptr,
              passes);
  }
}

TEST(Roll, AFailedTrayThatIsResumedIsCheckedAgainByTheNextCommand) {
  Site site(1, {.has_check = true});
  ASSERT_EQ(site.rounds(3), "checking");
  site.memories[0].check_error = "wrong kernel";
  ASSERT_EQ(site.rounds(2), "failed");
  for (const auto& name : site.names) site.apply({{.kind = Change::Kind::undrain, .node = name}});
  site.memories = {{}};
  EXPECT_EQ(site.rounds(3), "checking");
  site.memories[0].check_error = "";
  EXPECT_EQ(site.rounds(3), "done");
  EXPECT_EQ(seal_on(site.node("h0").claims, "h0"), nullptr);
  EXPECT_EQ(site.reboots["h0"], 1);
}

TEST(Roll, ACrashThatLosesTheRebootIsNoCauseForASecond) {
  Site site(1);
  const auto untouched = site.view.nodes;
  ASSERT_EQ(site.rounds(2), "rebooting");
  site.view.nodes = untouched;
  EXPECT_EQ(site.rounds(5), "rebooting");
  EXPECT_TRUE(site.node("h0").drain && site.node("c0").drain);
  for (auto& node : site.view.nodes) site.boot(node);
  EXPECT_EQ(site.rounds(3), "done");
  EXPECT_EQ(site.reboots["h0"] + site.reboots["c0"], 2);
}

TEST(Roll, ALostRebootThatNeverHappenedIsAskedForAgain) {
  Site site(1);
  const auto untouched = site.view.nodes;
  ASSERT_EQ(site.rounds(2), "rebooting");
  site.view.nodes = untouched;
  site.now += site.rules.resume_timeout;
  EXPECT_EQ(site.rounds(10), "done");
  EXPECT_EQ(site.reboots["h0"], 2);
}

TEST(Roll, ACrashThatLosesTheVerdictLeavesNoDrain) {
  Site site(1);
  ASSERT_EQ(site.rounds(2), "rebooting");
  site.settle();
  const auto before_verdict = site.view.nodes;
  ASSERT_EQ(site.rounds(3), "done");
  site.view.nodes = before_verdict;
  EXPECT_EQ(site.rounds(3), "done");
  EXPECT_FALSE(site.node("h0").drain || site.node("c0").drain);
}

TEST(Roll, TheNextStateOutlastsWritesThatAreCutOffAnywhere) {
  for (int round = 0; round < 2; ++round) {
    for (std::size_t writes = 0; writes < 4; ++writes) {
      Site site(1, {.reason = "fw", .next = NextState::down});
      site.apply({{.node = "h0", .reason = "dimm"}});
      ASSERT_EQ(site.rounds(2), "rebooting");
      site.settle();
      if (round > 0) site.round();
      site.writes_left = writes;
      site.round();
      EXPECT_EQ(site.rounds(5), "done") << round << " " << writes;
      EXPECT_TRUE(site.node("h0").down && site.node("h0").drain);
      EXPECT_EQ(site.node("h0").reason, "fw; dimm");
      EXPECT_TRUE(site.node("c0").down && !site.node("c0").drain);
      EXPECT_EQ(site.node("c0").reason, "fw");
    }
  }
}

TEST(Roll, ResumeEndsOnlyTheDrainsThatItFound) {
  Site site(1, {.next = NextState::resume});
  site.apply({{.node = "h0", .reason = "old"}});
  ASSERT_EQ(site.round(), "draining");
  site.apply({{.node = "c0", .reason = "smoke"}});
  EXPECT_EQ(site.rounds(6), "done");
  EXPECT_FALSE(site.node("h0").drain);
  EXPECT_TRUE(site.node("c0").drain);
  EXPECT_EQ(site.node("c0").reason, "smoke");
}

TEST(Roll, ATrayThatAnotherHasRebootedStillGetsTheNextState) {
  Site site(1, {.reason = "fw", .next = NextState::down});
  site.node("h0").reboot_requested = true;
  ASSERT_EQ(site.rounds(2), "queued");
  site.node("h0").reboot_requested = false;
  for (auto& node : site.view.nodes) site.boot(node);
  EXPECT_EQ(site.rounds(7), "done");
  EXPECT_TRUE(site.reboots.empty() && site.node("h0").down && site.node("c0").down);

  // The command is run again, once an admin has resumed the tray.
  site.node("h0").down = site.node("c0").down = false;
  site.memories = {{}};
  EXPECT_EQ(site.rounds(7), "done");
  EXPECT_FALSE(site.node("h0").down || site.node("c0").down);
}

TEST(Roll, AResumeDoesNotStandInForTheCheck) {
  Site site(1, {.has_check = true});
  ASSERT_EQ(site.rounds(3), "checking");
  site.apply({{.kind = Change::Kind::undrain, .node = "h0"}, {.node = "c0", .reason = "dimm"}});
  EXPECT_EQ(site.rounds(3), "checking");
  EXPECT_TRUE(contains(site.node("h0").reason, "(was 400 Gb/s)"));
  site.memories[0].check_error = "";
  EXPECT_EQ(site.rounds(3), "done");
  EXPECT_FALSE(site.node("h0").drain);
  EXPECT_EQ(site.node("c0").reason, "dimm");
}

TEST(Roll, AClientThatItsHostHasSwitchedOffHasItsTimeFromThatHostsBoot) {
  Site site(1);
  ASSERT_EQ(site.rounds(2), "rebooting");
  Node& client = site.node("c0");
  Record record = record_of(client).value();
  record.off = true;
  site.apply({put_record(client, record)});
  site.now += site.rules.resume_timeout;
  client.reboot_issued = client.drain = false;
  client.reason += " : reboot timed out";
  site.boot(site.node("h0"));
  EXPECT_EQ(site.rounds(3), "rebooting");
  Site late = site;
  late.now += site.rules.resume_timeout;
  EXPECT_EQ(late.round(), "failed");
  client.boot_time = site.now;
  EXPECT_EQ(site.rounds(4), "done");
}

TEST(Roll, ANodeThatComesBackInvalidFailsItsTray) {
  Site site(1);
  ASSERT_EQ(site.rounds(2), "rebooting");
  site.settle();
  Node& host = site.node("h0");
  host.invalid = host.down = host.reboot_issued = true;
  EXPECT_EQ(site.round(), "failed");
  EXPECT_EQ(site.moves[0].detail, "h0 has come back INVAL");
}

TEST(Roll, AnOldJobListKeepsWhatTheNodesCannotDisprove) {
  Site site(2);
  site.start_job("c0", 1h);
  site.start_job("h0", 1h);
  site.start_job("c1", 1h).state = JobState::suspended;
  site.node("h0").allocated = true;
  const auto left = jobs_left(*site.view.jobs, site.view);
  ASSERT_EQ(left.size(), 2U);
  EXPECT_EQ(left[0].nodes, Names{"h0"});
  EXPECT_EQ(left[1].nodes, Names{"c1"});
}

void change_jobs(Site& site, std::mt19937& random) {
  std::erase_if(*site.view.jobs, [&](auto&) { return random() % 8 == 0; });
  const Node& node = site.view.nodes[random() % site.view.nodes.size()];
  if (!node.drain && !node.down) site.start_job(node.name, 1min * (random() % 10));
}

TEST(Roll, WithRandomJobsAndRestartsEachNodeRebootsOnceWithinTheLimit) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Site site(6, {.max_trays = 1 + seed % 3});
    for (int i = 0; i == 0 || !roll_is_over(site.moves); ++i) {
      ASSERT_LT(i, 2000);
      if (random() % 2 == 0) site.settle();
      change_jobs(site, random);
      if (random() % 4 == 0) site.memories.assign(site.trays.size(), {});
      site.round();
      std::size_t out = 0;
      for (const auto& tray : site.facts()) {
        out += std::ranges::count_if(tray.nodes.front().node->claims, &Claim::live);
        ASSERT_TRUE(tray.jobs.empty() || !tray.nodes.front().reboots());
      }
      ASSERT_LE(out, site.rules.max_trays);
    }
    for (const auto& name : site.names) {
      EXPECT_EQ(site.reboots[name], 1) << name;
      EXPECT_FALSE(site.node(name).drain) << name;
    }
  }
}

TEST(Ledger, ARollIsCarriedOnUnlessItHasHadNothingToDoForADay) {
  Site site(2);
  EXPECT_TRUE(enrol(site.names, site.view, site.rules, site.now + 1000h).empty());
  ASSERT_EQ(site.rounds(10), "done done");
  EXPECT_TRUE(enrol(site.names, site.view, site.rules, site.now + 1h).empty());
  site.now += 25h;
  site.apply(enrol(site.names, site.view, site.rules, site.now));
  ASSERT_EQ(site.view.reservations->size(), 1U);
  EXPECT_EQ(ledger_in(site.view.reservations->front()).value().began, site.now);
}

TEST(Ledger, ABootByAClockAheadOfOursIsNotThisRolls) {
  Site site(1);
  site.apply(strike_off(site.names, *site.view.reservations, site.now));
  site.node("h0").boot_time = site.now + 30s;
  site.apply(enrol(site.names, site.view, site.rules, site.now));
  EXPECT_FALSE(site.facts().front().nodes.front().rebooted);
}

TEST(Forecast, FollowsTheLimitsAndThePlaces) {
  Site site(4, {.max_trays = 1, .outage_time = 10min});
  site.start_job("c0", 3h);
  site.start_job("h0", 1h);
  site.start_job("h1", 0s);
  const auto plan = site.plan();
  EXPECT_EQ(plan[2].reboot_at, site.now);
  EXPECT_EQ(plan[3].reboot_at, site.now + 10min);
  EXPECT_EQ(plan[3].idle, 20min);
  EXPECT_EQ(plan[0].reboot_at, site.now + 3h);
  EXPECT_EQ(plan[0].idle, 2h);
  EXPECT_TRUE(plan[0].move.backfills);
  EXPECT_FALSE(plan[1].reboot_at || plan[1].move.backfills);
}

}  // namespace
}  // namespace sharedio
