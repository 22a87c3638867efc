// A steps file, and a tray's way through it.
#include <gmock/gmock.h>

#include "common/core/error.h"
#include "common/protocol/seal.h"
#include "common/protocol/task.h"
#include "tests/unit/roll/site.h"

namespace sharedio {
namespace {

Steps steps_in(std::string_view text) {
  return parse_steps(text, "f", {.power_on_command = {"/on"}, .power_off_command = {"/off"}});
}

std::string fault_in(std::string_view text) {
  try {
    steps_in(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "none";
}

TEST(StepsFile, ReadsWhatPeopleType) {
  const Steps steps = steps_in(
      "\xef\xbb\xbfskipif = /bin/is-current {nodes}\r\n\r\n  TASK=Update on=Host timeout=7  # "
      "flash\r\n"
      "run=/bin/x 'a b' -h={host} {clients} Timeout=9 takes = 3\nReboot = ALL\n");
  EXPECT_EQ(command_for(steps.skip_if.value(), {"n2", "n1"}), (Names{"/bin/is-current", "n[1-2]"}));
  ASSERT_EQ(steps.list.size(), 3U);
  EXPECT_EQ(steps.place_of(0), "step 1 of 3 (Task=update On=host)");
  EXPECT_EQ(steps.list[0].timeout, 7s);
  EXPECT_EQ(command_for(steps.list[1], {"n2", "n1"}), (Names{"/bin/x", "a b", "-h=n2", "n1"}));
  EXPECT_EQ(steps.list[1].timeout, 9s);
  EXPECT_EQ(steps.list[1].takes, 3s);
  EXPECT_EQ(steps.list[2].line, 5);
}

TEST(StepsFile, NamesTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"Reboot=all\nFlash=x", "f:2: unknown step 'Flash'"},
      {"Reboot=left", "f:1: Reboot must be host or clients or all"},
      {"Task=a Run=/x", "f:1: unknown key 'Run' on a Task= line"},
      {"Task=a Timeout=0", "f:1: Timeout must be"},
      {"Task='a;b'", "f:1: Task must be the name"},
      {"Run=flash", "f:1: Run must be a command that starts with an absolute path"},
      {"Power=on", "f:1: Power=on needs a Power=off"},
      {"Power=off\nTask=a\nPower=on", "f:2: the tray is off here"},
      {"Reboot=all\nPower=off\nRun=/x", "f:2: no Power=on follows"},
      {"Reboot=all\nSkipIf=/x", "f:2: SkipIf comes once, before any step"},
      {"# nothing\nSkipIf=/x", "f: has no step"}};
  for (const auto& [text, fault] : cases) EXPECT_THAT(fault_in(text), testing::StartsWith(fault));
  EXPECT_THAT(fault_in(join(Names(101, "Reboot=all"), "\n")),
              testing::StartsWith("f:101: more than 100"));
}

struct SteppedSite : Site {
  explicit SteppedSite(std::string_view text)
      : Site(
            1,
            {.id = "r", .key = "k", .name = "fw", .steps = steps_in(text), .reset_wait_time = 0s}) {
  }

  const Claim& claim() { return node("h0").claims.at(0); }
  StepProgress& progress() { return memories[0].steps; }

  void await_start(std::uint32_t starts) {
    for (int i = 0; i < 20 && progress().starts < starts; ++i) rounds(2);
    ASSERT_EQ(progress().starts, starts);
  }
};

TEST(Steps, ATaskIsPermittedOnlyOnItsNodeAndInThatBoot) {
  SteppedSite site("Task=update On=host\nReboot=clients");
  site.await_start(1);
  EXPECT_EQ(task_permit(&site.claim(), 1, "h0", "bh0"), Permit::run);
  EXPECT_EQ(task_permit(&site.claim(), 1, "h0", "later"), Permit::lapsed);
  EXPECT_EQ(task_permit(&site.claim(), 1, "c0", "bc0"), Permit::none);
  EXPECT_EQ(task_permit(&site.claim(), 2, "h0", "bh0"), Permit::none);
  EXPECT_EQ(parse_claim(format_claim(site.claim())), site.claim());
  EXPECT_EQ(site.claim().until, WallTime{});

  site.progress().result.emplace();
  site.round();
  EXPECT_EQ(task_permit(&site.claim(), 1, "h0", "bh0"), Permit::none);
  EXPECT_EQ(site.rounds(12), "done");
  EXPECT_EQ(site.reboots, (std::map<std::string, int>{{"c0", 1}}));
}

TEST(Steps, NoneBeginsBeforeSlurmsSaveOrWhileAJobIsThereOrADaemonIsSilent) {
  SteppedSite site("Run=/flash");
  site.rounds(4);
  ASSERT_TRUE(site.claim().sealed() && !site.claim().busy);
  site.now += state_save_delay;
  site.view.settings->controller_started = site.now;
  site.round();
  ASSERT_FALSE(site.claim().busy);
  site.now += state_save_delay;
  site.round();
  ASSERT_TRUE(site.claim().busy);
  site.start_job("c0", 0s);
  EXPECT_EQ(site.rounds(3), "draining");
  EXPECT_FALSE(site.claim().sealed());
  site.view.jobs->clear();
  site.links["c0"].silent_for = 1s;
  EXPECT_EQ(site.rounds(3), "draining");
  EXPECT_EQ(site.progress().starts, 0U);
}

TEST(Steps, ARebootThatAStepAskedForIsServedBeforeTheNext) {
  SteppedSite site("Run=/a\nRun=/b");
  site.await_start(1);
  site.node("c0").reboot_requested = true;
  site.progress().result.emplace();
  EXPECT_EQ(site.rounds(5), "rebooting");
  EXPECT_TRUE(site.claim().sealed() && !site.claim().busy);
  site.node("c0").reboot_requested = false;
  site.await_start(2);
}

TEST(Steps, AFailedStepRunsAgainOnlyOnARetry) {
  for (const bool may_go_on : {false, true}) {
    SteppedSite site("Reboot=all\nRun=/flash");
    site.await_start(2);
    site.progress().result = {"exited with 3", may_go_on};
    site.now += 100h;
    EXPECT_EQ(site.rounds(5), "failed");
    EXPECT_EQ(site.moves[0].detail, "step 2 of 2 (Run=flash) exited with 3");
    const auto is_busy = [](const Claim& claim) { return claim.busy && claim.sealed(); };
    EXPECT_EQ(std::ranges::any_of(site.node("h0").claims, is_busy), may_go_on);
    EXPECT_EQ(site.progress().starts, 2U);
    try_again(site.memories[0]);
    site.await_start(3);
    site.progress().result.emplace();
    EXPECT_EQ(site.rounds(5), "done");
    EXPECT_EQ(site.reboots["h0"], 1);
  }
}

TEST(Steps, ATrayThatIsOffStaysBusyAndItsBootsEndThePowerOn) {
  SteppedSite site("Power=off\nRun=/reseat\nPower=on");
  site.await_start(1);
  for (auto& [name, link] : site.links) link.silent_for = 1h;
  for (const std::uint32_t starts : {2, 3}) {
    site.progress().result.emplace();
    site.await_start(starts);
    EXPECT_TRUE(site.claim().busy);
  }
  site.progress().result.emplace();
  site.boot(site.node("h0"));
  EXPECT_EQ(site.rounds(3), "working");
  EXPECT_EQ(site.moves[0].detail, "c0 to boot");
  site.boot(site.node("c0"));
  for (auto& [name, link] : site.links) link.silent_for.reset();
  EXPECT_EQ(site.rounds(5), "done");
}

TEST(Steps, ATrayWithAnUnfitNodeIsSkippedWholeAndOneThatSleepsIsWoken) {
  SteppedSite site("Run=/flash");
  SteppedSite asleep = site;
  site.node("c0").down = true;
  EXPECT_EQ(site.round(), "skipped");
  asleep.node("h0").powered_down = asleep.node("c0").powered_down = true;
  asleep.await_start(1);
  EXPECT_FALSE(asleep.node("c0").powered_down);
}

TEST(Steps, TheCheckWaitsForAResetThatTheLastStepMayHaveSetOff) {
  SteppedSite site("Run=/flash");
  site.rules.reset_wait_time = 15s;
  site.await_start(1);
  site.progress().result.emplace();
  EXPECT_EQ(site.rounds(14), "checking");
  EXPECT_EQ(site.rounds(6), "done");
}

TEST(Output, ItsLastLinesAreText) {
  EXPECT_EQ(last_lines("a\n\nb\r\n10%\r100%\n\x1b[2Jc\n\n", 3), (Names{"b", "100%", "\\x1b[2Jc"}));
}

}  // namespace
}  // namespace sharedio
