// An idle client reads Slurm only on a hint, so its host must go on until one has arrived.
#include <gmock/gmock.h>

#include <algorithm>

#include "common/protocol/agent.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

// A host that has no request, and whose client is drained for one all the same.
class LeftoverDrain : public testing::Test {
 protected:
  // What the client was called with, and answered, in that time.
  std::vector<Call> run_for(Duration span) {
    std::vector<Call> answered;
    for (const Uptime end = uptime_ + span; uptime_ < end; uptime_ += 100ms) {
      const Now now{.uptime = uptime_};
      const Step step = host_.next(now);
      if (std::holds_alternative<Sleep>(step)) continue;
      const Look& look = std::get<Look>(step);
      Result result;
      if (!look.peers.empty() && client_answers) {
        result.peers["n001"] = {.registered = true};
        answered.push_back(look.call);
      }
      if (look.query && slurm_answers) result.view = slurm_;
      host_.done(std::move(result), now);
    }
    return answered;
  }

  bool client_answers = true;
  bool slurm_answers = true;

 private:
  Uptime uptime_ = 1h;
  Agent host_{{.node = "n002", .tray = {.host = "n002", .clients = {"n001"}}}, {.boot = "b"}};
  SlurmView slurm_{.nodes = {{.name = "n002"},
                             {.name = "n001",
                              .drain = true,
                              .reason = format_record(host_reset_record("n002", "n001"))}},
                   .settings = SlurmSettings{}};
};

TEST_F(LeftoverDrain, AClientThatAnswersIsHintedOnce) {
  EXPECT_EQ(std::ranges::count(run_for(5min), Call::hint), 1);
}

TEST_F(LeftoverDrain, AClientIsHintedWhenItAnswersAgain) {
  client_answers = false;
  run_for(5min);
  client_answers = true;
  EXPECT_EQ(std::ranges::count(run_for(5min), Call::hint), 1);
}

// Too rare for the simulation to meet.
TEST_F(LeftoverDrain, AnAnsweredHeartbeatDoesNotPassForAHint) {
  client_answers = false;
  run_for(1min);
  slurm_answers = false;
  run_for(1min);
  client_answers = true;
  ASSERT_THAT(run_for(1min),
              testing::AllOf(testing::Each(Call::status), testing::Contains(Call::status)));
  slurm_answers = true;
  EXPECT_EQ(std::ranges::count(run_for(5min), Call::hint), 1);
}

}  // namespace
}  // namespace sharedio
