// `sharedio cancel --force` for a host whose RebootCommand has done nothing.
#include <gtest/gtest.h>

#include "common/protocol/agent.h"

namespace sharedio {
namespace {

TEST(AForcedCancel, EndsTheResetWhetherACallOrSlurmTellsOfItFirst) {
  const Now now{.uptime = 1h, .wall = WallTime(5000s)};
  const Claim seal = moved({.id = "s", .boot = "b"}, ClaimStage::sealed, now.wall);
  const Claim ended = moved(seal, ClaimStage::ended, now.wall);
  const SlurmView slurm{.nodes = {{.name = "n002", .claims = {ended}}, {.name = "n001"}},
                        .settings = SlurmSettings{}};
  for (const bool is_called : {false, true}) {
    Agent host({.node = "n002", .tray = {.host = "n002", .clients = {"n001"}}},
               {.boot = "b",
                .request = {.phase = Phase::resetting, .started = true},
                .claims = {seal},
                .own_claim = "s"});
    if (is_called) host.on_claims({ended}, now);
    ASSERT_TRUE(std::holds_alternative<Look>(host.next(now)));
    host.done({.view = slurm}, now);
    host.next(now);
    EXPECT_EQ(host.memory().request.phase, Phase::none) << is_called;
    EXPECT_FALSE(has_reboot_seal(host.memory().claims)) << is_called;
  }
}

}  // namespace
}  // namespace sharedio
