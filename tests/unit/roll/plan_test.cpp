// Whose turn it is, under each of a roll's limits.
#include <gmock/gmock.h>

#include <random>

#include "common/core/backfill.h"
#include "common/core/error.h"
#include "tests/unit/roll/site.h"

namespace sharedio {
namespace {

using testing::ElementsAre;

std::vector<long> turns_in_minutes(const Site& site) {
  std::vector<long> turns;
  for (const auto& tray : site.plan())
    turns.push_back(tray.reboot_at ? (*tray.reboot_at - site.now) / 1min : -1);
  return turns;
}

TrayGroup group_of(const Site& site, std::size_t first, std::size_t count, std::size_t limit) {
  TrayGroup group{.name = "switch s", .limit = limit};
  for (std::size_t i = first; i < first + count; ++i)
    group.nodes.push_back(site.trays[i].clients[0]);
  return group;
}

TEST(Plan, EveryTrayIsReservedAtTheStartSoThatAllEndsWithinOneLimit) {
  Site site(4, {.max_trays = 1, .outage_time = 10min});
  for (const auto& name : site.names) site.start_job(name, 100h);
  EXPECT_EQ(site.round(), "reserved reserved reserved reserved");
  for (std::size_t i = 0; i < 4; ++i)
    EXPECT_EQ(site.facts()[i].reservation->start, site.now + 100h + 10min * i);
  EXPECT_EQ(expected_end(site.moves), site.now + 100h + 40min);
}

TEST(Plan, ThousandsOfTraysShareFewReservationsAndNoneStartsAfterItsTurn) {
  Site site(1000, {.max_trays = 50});
  std::mt19937 random(site.trays.size());
  for (const auto& tray : site.trays) site.start_job(tray.host, 1h + 1min * (random() % 10'000));
  site.round();
  EXPECT_LE(site.view.reservations->size(), max_reservations);
  const auto facts = site.facts();
  for (std::size_t i = 0; i < facts.size(); ++i) {
    ASSERT_NE(facts[i].reservation, nullptr);
    EXPECT_LE(facts[i].reservation->start, site.moves[i].turn);
    EXPECT_GE(facts[i].reservation->start, site.moves[i].turn - 5h);
  }
  site.reservation_writes = 0;
  site.rounds(3);
  EXPECT_EQ(site.reservation_writes, 0U);

  site.view.jobs->erase(site.view.jobs->begin());
  site.round();
  EXPECT_EQ(site.moves[0].state, TrayState::draining);
  EXPECT_EQ(site.facts()[0].reservation, nullptr);
  EXPECT_EQ(std::ranges::count(site.facts(), nullptr, &TrayFacts::reservation), 1);
}

TEST(Plan, AReservationNeverStartsWhileItsTrayWaitsForAPlace) {
  Site site(2, {.has_check = true, .max_trays = 1, .outage_time = 1min});
  for (int i = 0; i < 100; ++i, site.settle(), site.now += 4s) {
    site.round();
    ASSERT_GT(site.facts()[1].reservation->start, site.now + drain_lead);
  }
  EXPECT_LT(site.reservation_writes, 25U);
}

TEST(Plan, TheOthersWaitForTheCanariesAndStopIfOneFails) {
  Site site(4, {.has_check = true, .max_trays = 4, .canaries = 1, .outage_time = 10min});
  EXPECT_THAT(turns_in_minutes(site), ElementsAre(0, 10, 10, 10));
  ASSERT_EQ(site.rounds(4), "checking reserved reserved reserved");
  Site bad = site;
  site.memories[0].check_error = "";
  EXPECT_EQ(site.rounds(3), "done draining draining draining");
  bad.memories[0].check_error = "wrong kernel";
  EXPECT_EQ(bad.rounds(2), "failed queued queued queued");
  EXPECT_EQ(bad.moves[1].barred, "a canary has failed");
  EXPECT_TRUE(roll_is_over(bad.moves));
  EXPECT_EQ(bad.view.reservations->size(), 1U);
}

TEST(Plan, ATrayThatNeedsNothingIsNoCanary) {
  Site site(3, {.max_trays = 3, .canaries = 1});
  site.memories[0].is_current = true;
  EXPECT_EQ(site.round(), "done draining reserved");
}

TEST(Plan, ItStopsAtMaxFailed) {
  Site site(4, {.has_check = true, .max_trays = 2, .max_failed = 1});
  ASSERT_EQ(site.rounds(4), "checking checking reserved reserved");
  site.memories[0].check_error = "wrong kernel";
  site.memories[1].check_error = "";
  EXPECT_EQ(site.rounds(4), "failed done queued queued");
  EXPECT_TRUE(roll_is_over(site.moves));
}

TEST(Plan, AFullGroupHoldsUpNoOther) {
  Site site(6, {.max_trays = 4, .outage_time = 10min});
  site.rules.groups = {group_of(site, 0, 3, 1), group_of(site, 3, 3, 2)};
  EXPECT_THAT(turns_in_minutes(site), ElementsAre(0, 10, 20, 0, 0, 10));
  EXPECT_EQ(site.round(), "draining reserved reserved draining draining reserved");
}

TEST(Plan, AGroupCountsTheTraysOfOtherRollsAndAClashIsUndoneBeforeTheSeal) {
  Site site(2, {.key = "a", .max_trays = 2});
  site.rules.groups = {group_of(site, 0, 2, 1)};
  site.trays.pop_back();
  site.memories.pop_back();
  ASSERT_EQ(site.round(), "draining");
  site.node("h1").claims = {{.kind = ClaimKind::roll,
                             .id = "x",
                             .n = 1,
                             .stage = ClaimStage::waiting,
                             .nodes = {"h1", "c1"},
                             .roll = "b"}};
  EXPECT_EQ(site.rounds(3), "reserved");
  EXPECT_EQ(site.moves[0].detail, "the limit of switch s");
  EXPECT_TRUE(site.reboots.empty());
  site.node("h1").claims.clear();
  EXPECT_EQ(site.rounds(6), "done");
}

TEST(Plan, AGroupThatFailedTraysFillEndsTheRollThereAlone) {
  Site site(3, {.has_check = true, .max_trays = 3});
  site.rules.groups = {group_of(site, 0, 2, 1)};
  ASSERT_EQ(site.rounds(4), "checking reserved checking");
  site.memories[0].check_error = "wrong kernel";
  site.memories[2].check_error = "";
  EXPECT_EQ(site.rounds(4), "failed queued done");
  EXPECT_TRUE(roll_is_over(site.moves));
}

TEST(Plan, ReservationsAimAtTheOpeningAndATrayThatHasBegunIsFinished) {
  Site site(2, {.max_trays = 1, .outage_time = 10min});
  const WallTime opening = site.now + 5h;
  site.rules.window = Window({{opening, opening + 3s}, {opening + 24h, opening + 30h}});
  EXPECT_EQ(site.round(), "reserved reserved");
  EXPECT_EQ(site.facts()[0].reservation->start, opening);
  EXPECT_EQ(site.facts()[1].reservation->start, opening + 24h);
  site.now = opening - 5s;
  EXPECT_EQ(site.rounds(4), "draining reserved");
  EXPECT_TRUE(site.reboots.empty());
  site.now = opening + 2s;
  EXPECT_EQ(site.rounds(10), "done reserved");
}

TEST(Plan, ATrayThatMissesTheWindowGoesBackToWork) {
  Site site(1);
  site.rules.window = Window({{site.now, site.now + 4s}, {site.now + 24h, site.now + 30h}});
  site.start_job("c0", 3s);
  ASSERT_EQ(site.round(), "draining");
  site.now += 5s;
  site.view.jobs->clear();
  EXPECT_EQ(site.rounds(3), "reserved");
  EXPECT_FALSE(site.node("h0").drain);
}

TEST(Plan, NamesTheJobsPastTheDeadlineAndStopsThere) {
  Site site(3, {.max_trays = 3});
  site.rules.deadline = site.now + 2h;
  site.start_job("c0", 1h);
  const JobId late = site.start_job("c1", 3h).id;
  const JobId endless = site.start_job("h2", 0s).id;
  const auto jobs = jobs_past_deadline(site.facts(), site.plan(), site.rules);
  EXPECT_THAT(jobs, ElementsAre(testing::Field(&Job::id, late), testing::Field(&Job::id, endless)));
  site.round();
  EXPECT_LT(site.facts()[1].reservation->start, site.rules.deadline);
  site.now += 2h;
  EXPECT_EQ(site.rounds(3), "queued queued queued");
  EXPECT_TRUE(roll_is_over(site.moves));
  EXPECT_FALSE(site.node("h2").drain);
}

TEST(Plan, APauseGivesBackWhatWaitsAndIsNotTheEnd) {
  Site site(2, {.max_trays = 1});
  ASSERT_EQ(site.rounds(2), "rebooting reserved");
  site.pace = Pace::paused;
  EXPECT_EQ(site.rounds(6), "done queued");
  EXPECT_FALSE(roll_is_over(site.moves));
  EXPECT_EQ(site.view.reservations->size(), 1U);
}

TEST(Ledger, AnotherRollInheritsNothingAndLeavesAFailedTrayAlone) {
  Site site(2, {.key = "a", .has_check = true, .max_trays = 2});
  ASSERT_EQ(site.rounds(4), "checking checking");
  site.memories[0].check_error = "";
  site.memories[1].check_error = "wrong kernel";
  ASSERT_EQ(site.rounds(4), "done failed");
  site.rules = {.id = "second", .key = "b", .reason = "kernel @B"};
  site.memories.assign(2, {});
  site.apply(enrol(site.names, site.view, site.rules, site.now));
  site.now += 2s;
  EXPECT_EQ(site.rounds(8), "done skipped");
  EXPECT_EQ(site.reboots["h0"], 2);
  EXPECT_TRUE(site.node("h1").drain);
  EXPECT_EQ(ledger_in(site.view.reservations->back()).value().reason, "kernel @B");
}

TEST(Ledger, ShowsWhetherItIsDrivenAndThatRevivesNoCancelledNode) {
  Site site(2);
  const Reservation before = site.view.reservations->front();
  EXPECT_TRUE(ledger_in(before).value().is_driven(site.now + site.rules.lease / 2));
  EXPECT_FALSE(ledger_in(before).value().is_driven(site.now + site.rules.lease));
  site.apply(strike_off({"h0", "c0"}, *site.view.reservations, site.now));
  site.apply({drive_ledger(before, site.now + 1h)});
  EXPECT_THAT(site.view.reservations->front().nodes, ElementsAre("c1", "h1"));
  EXPECT_TRUE(ledger_in(site.view.reservations->front()).value().is_driven(site.now + 59min));
}

TEST(Window, ReadsWhatPeopleType) {
  EXPECT_THAT(parse_window(" fri - Monday  22:00 - 6:30"),
              ElementsAre(WeekSpan{4, 22h, 30h + 30min}, WeekSpan{5, 22h, 30h + 30min},
                          WeekSpan{6, 22h, 30h + 30min}, WeekSpan{0, 22h, 30h + 30min}));
  EXPECT_THAT(parse_window("Sat, SUN; wed 12:00-24:00"),
              ElementsAre(WeekSpan{5, 0h, 24h}, WeekSpan{6, 0h, 24h}, WeekSpan{2, 12h, 24h}));
  EXPECT_EQ(parse_window("08:00-16:00").size(), 7U);
  for (const char* bad : {"Mo 08:00-16:00", "Mon 8-16", "Mon 08:00", "08:00-08:00", "08:00-25:00",
                          "Mon;", "Mon-", "Mon 08:60-09:00", "never"})
    EXPECT_THROW(parse_window(bad), InputError) << bad;
}

TEST(Share, IsANumberOrAPercentage) {
  EXPECT_EQ(parse_share("Partition = 10 %").of(59), 5U);
  EXPECT_TRUE(parse_share("switch=2").of_switch);
  for (const char* bad :
       {"switch", "switch=0", "rack=1", "partition=101%", "switch=-1", "switch=1=2"})
    EXPECT_THROW(parse_share(bad), InputError) << bad;
}

}  // namespace
}  // namespace sharedio
