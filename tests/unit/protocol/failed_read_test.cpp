// Readings of Slurm that fail in part, or take long.
#include <gtest/gtest.h>

#include "common/protocol/agent.h"

namespace sharedio {
namespace {

// slurmctld answers for its nodes, but its list of jobs is too long to arrive in time.
TEST(JobsCannotBeRead, TheHostTakesItsRebootBackAndSaysWhy) {
  const SlurmView slurm{.nodes = {{.name = "n002", .down = true, .reboot_issued = true},
                                  {.name = "n001", .drain = true, .reason = "an admin's"}},
                        .settings = SlurmSettings{.resume_timeout = 600s}};
  Agent host({.node = "n002", .tray = {.host = "n002", .clients = {"n001"}}}, {.boot = "b"});
  host.on_gate({.uptime = 1h});
  std::string reasons;
  for (Uptime uptime = 1h; uptime < 1h + 1min && reasons.empty(); uptime += 100ms) {
    const Now now{.uptime = uptime};
    const Step step = host.next(now);
    if (std::holds_alternative<Sleep>(step)) continue;
    ASSERT_FALSE(std::holds_alternative<Reset>(step));
    Result result;
    if (const auto* write = std::get_if<Write>(&step)) {
      for (const auto& change : write->changes) reasons += change.reason;
    } else if (const auto& query = std::get<Look>(step).query; query && query->jobs) {
      result.error = "timed out";
    } else if (query) {
      result.view = slurm;
    }
    host.done(std::move(result), now);
  }
  EXPECT_NE(reasons.find("n001's jobs cannot be read"), std::string::npos) << reasons;
}

// Its client's daemon is silent, so only the whole table shows the tray's jobs.
TEST(AHostThatBackfills, PausesLongerAfterALongerJobTable) {
  const auto downloads_in_an_hour = [](Duration each) {
    Agent host({.node = "n002", .tray = {.host = "n002", .clients = {"n001"}}, .backfill = true},
               {.boot = "b", .registered = true});
    const SlurmView slurm{
        .nodes = {{.name = "n002", .allocated = true, .reboot_requested = true}, {.name = "n001"}},
        .jobs = {{{.id = 1, .nodes = {"n002"}}}},
        .reservations = std::vector<Reservation>(),
        .settings = SlurmSettings()};
    int downloads = 0;
    for (Uptime uptime = 1h; uptime < 2h; uptime += 100ms) {
      const Step step = host.next({.uptime = uptime});
      const auto* look = std::get_if<Look>(&step);
      if (look != nullptr && look->query && look->query->jobs) {
        ++downloads;
        uptime += each;
      }
      if (!std::holds_alternative<Sleep>(step)) host.done({.view = slurm}, {.uptime = uptime});
    }
    return downloads;
  };
  EXPECT_GT(downloads_in_an_hour(0s), 1500);
  EXPECT_LT(downloads_in_an_hour(3s), 70);
}

TEST(ACrashDuringAReading, IsNoCancel) {
  const Record request{.cause = Cause::request, .text = "reboot due: n002 waits", .boot = "b"};
  Memory memory{.boot = "b", .registered = true};
  memory.request = {.phase = Phase::waiting, .record = request, .stored = WallTime(900s)};
  Agent host({.node = "n002", .tray = {.host = "n002", .clients = {"n001"}}}, memory);
  const Node client{.name = "n001", .drain = true, .reason = "an admin's"};
  SlurmView slurm{
      .nodes = {{.name = "n002", .drain = true, .reason = format_record(request)}, client},
      .settings = SlurmSettings{.resume_timeout = 600s}};
  slurm.nodes.back().allocated = true;
  Now now{.uptime = 1h, .wall = WallTime(1000s)};
  const auto read = [&] {
    for (bool has_read = false; !has_read;) {
      host.on_hint();
      const Step step = host.next(now);
      const auto* look = std::get_if<Look>(&step);
      has_read = look != nullptr && look->query;
      now = {.uptime = now.uptime + 5s, .wall = now.wall + 5s};
      if (!std::holds_alternative<Sleep>(step))
        host.done({.view = has_read ? std::optional(slurm) : std::nullopt}, now);
    }
    if (!std::holds_alternative<Sleep>(host.next(now))) host.done({}, now);
  };
  read();
  ASSERT_EQ(host.memory().request.phase, Phase::waiting);
  slurm.nodes.front() = {.name = "n002"};
  slurm.settings.value().controller_started = now.wall - 3s;
  read();
  EXPECT_EQ(host.memory().request.phase, Phase::handing_back);
}

// Slurm requeues the job of a waking node at any drain, and a crash can make a node look so.
TEST(AHostThatSeemsToWakeForItsJob, IsNotDrainedAgain) {
  const Record request{.cause = Cause::request, .boot = "b", .claim = "a"};
  const auto drains_host = [&](bool powering_up) {
    Memory memory{.boot = "b", .registered = true};
    memory.request = {.phase = Phase::waiting, .record = request};
    Agent host({.node = "n002", .tray = {.host = "n002", .clients = {"n001"}}}, memory);
    const SlurmView slurm{.nodes = {{.name = "n002",
                                     .allocated = true,
                                     .powering_up = powering_up,
                                     .hold = format_hold({}, request, false)},
                                    {.name = "n001", .allocated = true, .drain = true}},
                          .jobs = {{{.id = 1, .nodes = {"n001"}}, {.id = 2, .nodes = {"n002"}}}},
                          .settings = SlurmSettings{.power_saving = true}};
    for (Uptime uptime = 1h; uptime < 1h + 10s; uptime += 100ms) {
      const Step step = host.next({.uptime = uptime});
      if (const auto* write = std::get_if<Write>(&step))
        return write->changes.front().kind == Change::Kind::drain;
      if (std::holds_alternative<Look>(step)) host.done({.view = slurm}, {.uptime = uptime});
    }
    return false;
  };
  EXPECT_TRUE(drains_host(false));
  EXPECT_FALSE(drains_host(true));
}

}  // namespace
}  // namespace sharedio
