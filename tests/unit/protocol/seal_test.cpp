// What tests/model leaves out: time, the host's boot, and daemons of 0.1.0.
#include "common/protocol/seal.h"

#include <gtest/gtest.h>

#include "common/protocol/agent.h"

namespace sharedio {
namespace {

const Tray tray{.host = "n002", .clients = {"n001"}};
const Claim reboot{ClaimKind::reboot, "a", 1, ClaimStage::sealed, WallTime(1000s), "old"};
const Claim service{ClaimKind::service, "b", 1, ClaimStage::sealed, WallTime(1000s)};

TEST(MayLaunch, GoesByTheBestSourceThatThereIs) {
  const Peer open{.boot = "old", .claims = Claims(), .informed = true};
  const Peer starting{.boot = "new", .claims = Claims()};
  const Node plain{.boot_time = WallTime(500s)};
  const Node booted{.boot_time = WallTime(1100s)};
  const Node ended{.claims = {moved(reboot, ClaimStage::ended, reboot.at)}};
  const struct {
    const char* story;
    Claims copy;
    std::optional<Peer> word;
    std::optional<Node> host;
    bool ready;
  } scenarios[] = {
      {"the host's word outranks a stale copy", {reboot}, open, {}, true},
      {"silence is not consent", {}, {}, {}, false},
      {"nor is a daemon that has not read Slurm", {}, starting, {}, false},
      {"a dead daemon holds no job back", {}, {}, plain, true},
      {"a copy outlasts a crash of slurmctld", {reboot}, {}, plain, false},
      {"the host's boot ends a reboot", {reboot}, {}, booted, true},
      {"also before Slurm knows of that boot", {reboot}, starting, plain, true},
      {"but not a service", {service}, starting, booted, false},
      {"so does cancel --force", {reboot}, {}, ended, true},
      {"0.1.0 says that it resets", {}, Peer{.phase = Phase::resetting}, plain, false},
      {"a host that is off is told to reboot", {}, {}, Node{.reboot_issued = true}, true},
      {"0.1.0 is idle", {}, Peer(), plain, true},
  };
  for (const auto& [story, copy, word, host, ready] : scenarios) {
    const Verdict verdict =
        may_launch(copy, word ? &*word : nullptr, host ? &*host : nullptr, tray, "n001");
    EXPECT_EQ(verdict.ready, ready) << story;
  }
}

TEST(MayLaunch, WithoutACopyWaitsOnlyWhileALostSealIsPossible) {
  SlurmSettings settings;
  settings.resume_timeout = 300s;
  const auto is_ready = [&](Uptime uptime, WallTime controller, WallTime hosts_slurmd) {
    settings.controller_started = controller;
    const Now now{.uptime = uptime, .wall = WallTime(1000s)};
    return may_launch_without_copy({.slurmd_start = hosts_slurmd}, settings, now).ready;
  };
  EXPECT_FALSE(is_ready(60s, WallTime(950s), WallTime(100s)));
  EXPECT_FALSE(is_ready(60s, WallTime(950s), {}));
  EXPECT_TRUE(is_ready(300s, WallTime(950s), WallTime(100s)));
  EXPECT_TRUE(is_ready(60s, WallTime(700s), WallTime(100s)));
  EXPECT_TRUE(is_ready(60s, WallTime(950s), WallTime(950s)));
}

TEST(SaveWatch, StartsAgainWhenSlurmMayHaveLostTheSeal) {
  const Node showing{.claims = {reboot}};
  SlurmSettings settings;
  SaveWatch watch;
  watch.observe(reboot, {}, settings, 10s);
  EXPECT_EQ(watch.saved_at(), never);
  watch.observe(reboot, showing, settings, 11s);
  watch.observe(reboot, showing, settings, 12s);
  EXPECT_EQ(watch.saved_at(), 18s);
  settings.controller_started = WallTime(1s);
  watch.observe(reboot, showing, settings, 15s);
  EXPECT_EQ(watch.saved_at(), 22s);
  watch.observe(reboot, {}, settings, 16s);
  EXPECT_EQ(watch.saved_at(), never);
}

TEST(Advance, DoesNotWaitForAClientThatCanNeverStoreTheSeal) {
  const std::map<std::string, Peer> peers{{"n002", {.claims = Claims{reboot}}}, {"n001", {}}};
  const Node host{.name = "n002", .claims = {reboot}};
  EXPECT_EQ(advance(reboot, {tray, peers, {}, host, true}).step, SealStep::act);
}

TEST(Advance, CallsNoTraySafeToPullBeforeSlurmHasSavedThat) {
  const Peer peer{.claims = Claims{service}};
  const std::map<std::string, Peer> peers{{"n002", peer}, {"n001", peer}};
  const Node host{.name = "n002", .claims = {service}};
  EXPECT_EQ(advance(service, {tray, peers, {}, host, true}).step, SealStep::tell);
  EXPECT_EQ(advance(service, {tray, peers, {}, host, true, true}).step, SealStep::act);
}

TEST(Advance, WaitsForASilentHostUnlessSlurmHasLostItToo) {
  Node host{.name = "n002", .claims = {service}};
  EXPECT_EQ(advance(service, {tray, {}, {}, host, true, true}).step, SealStep::tell);
  host.not_responding = true;
  EXPECT_EQ(advance(service, {tray, {}, {}, host, true, true}).step, SealStep::act);
}

TEST(Advance, BeginsNoStepOfARollOnARepairThatOnlyTheHostsDaemonHas) {
  const Claim roll{ClaimKind::roll, "c", 3, ClaimStage::sealed, WallTime(1000s)};
  const Node host{.name = "n002", .claims = {roll}};
  const auto next = [&](const Claims& stored) {
    const Peer peer{.claims = stored, .informed = true};
    return advance(roll, {tray, {{"n001", peer}, {"n002", peer}}, {}, host, true});
  };
  EXPECT_EQ(next({roll}).step, SealStep::act);
  EXPECT_EQ(next({service, roll}).step, SealStep::wait);
  EXPECT_EQ(next({service, roll}).why, "n002 is out for repair");
}

// The gate on the controller may have begun just as the host went down by itself.
TEST(SealOfAReboot, IsStoredOnlyByTheBootThatItIsToEnd) {
  const Claim gates{ClaimKind::reboot, "a", 1, ClaimStage::sealed, WallTime(1000s)};
  const auto answer = [&](const std::string& node, Duration uptime) {
    const Now now{.uptime = uptime, .wall = WallTime(1010s)};
    Agent agent({.node = node, .tray = tray}, {.boot = "b"});
    agent.on_claims({gates, service}, now);
    return agent.describe(now).claims.value();
  };
  EXPECT_EQ(answer("n002", 60s), (Claims{gates, service}));
  EXPECT_EQ(answer("n002", 5s), Claims{service});
  EXPECT_EQ(answer("n001", 5s), (Claims{gates, service}));
}

}  // namespace
}  // namespace sharedio
