// slurmctld answers for its nodes, but its list of jobs is too long to arrive in time.
#include <gtest/gtest.h>

#include "common/protocol/agent.h"

namespace sharedio {
namespace {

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

}  // namespace
}  // namespace sharedio
