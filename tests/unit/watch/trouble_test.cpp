#include "common/watch/trouble.h"

#include <gtest/gtest.h>

#include "common/core/record.h"

namespace sharedio {
namespace {

constexpr WallTime today(1'000'000s);
constexpr WallTime long_ago = today - 1h;

Node drained_for(const char* name, Cause cause, WallTime time = today,
                 Stage stage = Stage::waiting) {
  return {.name = name,
          .drain = true,
          .reason = format_record({.cause = cause, .text = "text", .stage = stage}),
          .reason_time = time};
}

Node claimed(Claim claim) {
  Node node = drained_for("n2", cause_of(claim.kind), long_ago);
  node.claims = {std::move(claim)};
  return node;
}

TEST(Trouble, APersonIsNeededOnlyWhereWaitingWillNotDo) {
  using enum TroubleKind;
  using ClaimStage::sealed, ClaimStage::waiting;
  const Node request = drained_for("n2", Cause::request, long_ago);
  const struct {
    const char* story;
    Node host;
    std::optional<WallTime> job_end;
    std::optional<TroubleKind> wanted;
  } scenarios[] = {
      {"at work", {.name = "n2", .allocated = true}, {}, {}},
      {"asleep", {.name = "n2", .not_responding = true, .powered_down = true}, {}, {}},
      {"just undrained", {.name = "n2", .not_responding = true}, {}, waits},
      {"silent", {.name = "n2", .not_responding = true, .boot_time = long_ago}, {}, other},
      {"a long job is in the way", request, today + 99h, waits},
      {"a suspended one is", request, WallTime{}, waits},
      {"a job does not finish completing", request, long_ago, stuck},
      {"nothing is in the way", request, {}, stuck},
      {"and it has only just begun", drained_for("n2", Cause::request), {}, waits},
      {"RebootCommand has failed",
       drained_for("n2", Cause::request, today, Stage::failed),
       {},
       failed},
      {"it reboots", {.name = "n2", .down = true, .reboot_issued = true}, {}, waits},
      {"for too long", {.name = "n2", .down = true, .reason = "x : reboot timed out"}, {}, failed},
      {"a link has just gone", drained_for("n2", Cause::link), {}, waits},
      {"and stays away", drained_for("n2", Cause::link, long_ago), {}, TroubleKind::link},
      {"an admin's drain", {.name = "n2", .drain = true, .reason = "dimm"}, {}, other},
      {"a repair waits for a job", claimed({.kind = ClaimKind::service, .stage = waiting}),
       today + 1h, waits},
      {"a repair", claimed({.kind = ClaimKind::service, .stage = sealed}), {}, held},
      {"switched off",
       claimed({.kind = ClaimKind::power, .stage = sealed, .left = true}),
       {},
       held},
      {"a long flash",
       claimed({.kind = ClaimKind::guard, .stage = sealed, .at = today}),
       {},
       waits},
      {"its guard is gone",
       claimed({.kind = ClaimKind::guard, .stage = sealed, .at = long_ago}),
       {},
       stuck},
  };
  for (const auto& [story, host, job_end, wanted] : scenarios) {
    const SlurmView view{.nodes = {{.name = "n1"}, host}};
    std::vector<Job> jobs;
    if (job_end) jobs.push_back({.id = 1, .nodes = {"n1"}, .end = *job_end});
    const auto trouble = trouble_of({.host = "n2", .clients = {"n1"}},
                                    {index_nodes(view), jobs_by_node(jobs), 600s, 300s, today});
    EXPECT_EQ(trouble ? std::optional(trouble->kind) : std::nullopt, wanted) << story;
    EXPECT_TRUE(!trouble || trouble->next.empty() == (trouble->kind == waits)) << story;
  }
}

TEST(Trouble, TheNextStepIsOneThatWorks) {
  const auto next = [](const Node& host) {
    const SlurmView view{.nodes = {{.name = "n1"}, host}};
    return trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
        .value()
        .next;
  };
  Node off = claimed({.kind = ClaimKind::service, .stage = ClaimStage::sealed});
  off.claims.push_back({.kind = ClaimKind::power, .stage = ClaimStage::sealed, .left = true});
  EXPECT_EQ(next(off), "sharedio power on n2; then sharedio service end n2");
  EXPECT_EQ(next(drained_for("n2", Cause::guard, today, Stage::failed)),
            "make sure that it has ended; then sharedio service end n2");
  EXPECT_EQ(next(drained_for("n2", Cause::released, long_ago)),
            "if it is off: sharedio power on n2; else see why with sharedio doctor n2");
  EXPECT_EQ(next({.name = "n2", .down = true, .not_responding = true, .reason = "Not responding"}),
            "once Slurm hears from n2: scontrol update nodename=n2 state=resume");
}

TEST(Trouble, ALateHostIsToBeResetOnlyWhileItsClientIsHeld) {
  const auto next = [](const Node& client) {
    const SlurmView view{
        .nodes = {client, {.name = "n2", .down = true, .reason = "bios : reboot timed out"}}};
    return trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
        .value()
        .next;
  };
  EXPECT_EQ(next(drained_for("n1", Cause::host_reset)),
            "reset it, or switch it off and run sharedio cancel n2");
  EXPECT_EQ(next({.name = "n1"}), "once it runs: scontrol update nodename=n2 state=resume");
}

TEST(Trouble, AClientThatHasDiedUnderOurDrainNeedsAPerson) {
  Node client = drained_for("n1", Cause::host_reset);
  client.down = client.not_responding = true;
  const SlurmView view{.nodes = {client, {.name = "n2"}}};
  const Trouble trouble =
      trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
          .value();
  EXPECT_EQ(trouble.kind, TroubleKind::other);
  EXPECT_EQ(trouble.what, "n1 does not respond to Slurm");
}

TEST(Trouble, AFailureNamesTheNodeThatHasFailed) {
  const auto trouble = [](const Node& client, const Node& host) {
    const SlurmView view{.nodes = {client, host}};
    return trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
        .value();
  };
  EXPECT_TRUE(trouble(drained_for("n1", Cause::request, today, Stage::failed), {.name = "n2"})
                  .next.ends_with("sharedio cancel n1"));
  const Claim start{
      .stage = ClaimStage::sealed, .until = today + 1min, .text = "has failed to start: 3"};
  const Trouble found = trouble({.name = "n1"}, {.name = "n2", .claims = {start}});
  EXPECT_EQ(found.kind, TroubleKind::failed);
  EXPECT_EQ(found.what, "power: n2 has failed to start: 3");
}

TEST(Trouble, AnInvalidNodeNeedsAPersonThoughWeWaitToGiveItBack) {
  Node host = drained_for("n2", Cause::released, today);
  host.invalid = true;
  const SlurmView view{.nodes = {{.name = "n1"}, host}};
  EXPECT_EQ(
      trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
          .value()
          .next,
      advice_on_invalid(false));
}

TEST(Trouble, ATrayThatIsBeingSwitchedOnNeedsNobodyUntilItIsLate) {
  const auto kind_after = [](std::chrono::seconds wait) {
    Node host = claimed({.kind = ClaimKind::power,
                         .id = "p",
                         .stage = ClaimStage::sealed,
                         .at = today,
                         .left = true});
    host.drain = true;
    host.reason =
        format_record({.cause = Cause::power, .text = "on", .since = today, .claim = "p"});
    const SlurmView view{.nodes = {{.name = "n1"}, host}};
    return trouble_of({.host = "n2", .clients = {"n1"}},
                      {index_nodes(view), {}, 600s, 300s, today + wait})
        .value()
        .kind;
  };
  EXPECT_EQ(kind_after(300s), TroubleKind::waits);
  EXPECT_EQ(kind_after(301s), TroubleKind::held);
}

TEST(Trouble, EveryNodeThatAnAdminKeepsOutIsNamed) {
  const SlurmView view{.nodes = {{.name = "n1", .drain = true, .reason = "dimm"},
                                 {.name = "n2", .down = true, .reason = "fan"}}};
  const Trouble trouble =
      trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
          .value();
  EXPECT_EQ(trouble.what, "n2 is DOWN: fan; n1 is drained: dimm");
  EXPECT_EQ(trouble.next, "to end that: scontrol update nodename=n[1-2] state=resume");
}

TEST(Trouble, AClientThatIsOffIsNamedThoughItsHostWorks) {
  const Claim off{.kind = ClaimKind::power,
                  .stage = ClaimStage::sealed,
                  .left = true,
                  .nodes = {"n1"},
                  .text = "is out"};
  const SlurmView view{.nodes = {drained_for("n1", Cause::power),
                                 {.name = "n2", .allocated = true, .claims = {off}}}};
  const Trouble trouble =
      trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
          .value();
  EXPECT_EQ(trouble.kind, TroubleKind::held);
  EXPECT_EQ(trouble.what, "power: n1 is out");
  EXPECT_EQ(trouble.next, "sharedio power on n1");
}

TEST(Trouble, ATrayWithJobsIsNotYetOutForRepair) {
  const SlurmView view{.nodes = {{.name = "n1", .allocated = true},
                                 claimed({.kind = ClaimKind::service,
                                          .stage = ClaimStage::waiting,
                                          .text = "out for repair"})}};
  const auto trouble =
      trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today});
  EXPECT_EQ(trouble.value().what, "service: the tray still has jobs, and is then out for repair");
}

TEST(Trouble, AGuardInARepairIsWaitedForAndHidesNoRepairOnceItHasFailed) {
  const auto with_guard = [](ClaimStage stage) {
    Node host =
        claimed({.kind = ClaimKind::service, .stage = ClaimStage::sealed, .text = "by bob"});
    host.claims.push_back({.kind = ClaimKind::guard, .stage = stage, .at = today});
    const SlurmView view{.nodes = {{.name = "n1"}, host}};
    return trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
        .value();
  };
  EXPECT_EQ(with_guard(ClaimStage::sealed).kind, TroubleKind::waits);
  EXPECT_EQ(with_guard(ClaimStage::failed).next, "sharedio service end --keep-repair n2");
}

TEST(Trouble, OnlyTheClientIsToBeSwitchedOnIfOnlyItIsOff) {
  const auto next = [](const SlurmView& view) {
    return trouble_of({.host = "n2", .clients = {"n1"}}, {index_nodes(view), {}, 600s, 300s, today})
        .value()
        .next;
  };
  Node host = claimed({.kind = ClaimKind::service, .stage = ClaimStage::sealed});
  host.claims.push_back(
      {.kind = ClaimKind::power, .stage = ClaimStage::sealed, .left = true, .nodes = {"n1"}});
  EXPECT_EQ(next({.nodes = {{.name = "n1"}, host}}),
            "sharedio power on n1; then sharedio service end n2");
  EXPECT_TRUE(next({.nodes = {drained_for("n1", Cause::released, long_ago), {.name = "n2"}}})
                  .starts_with("if it is off: sharedio power on n1; else"));
}

}  // namespace
}  // namespace sharedio
