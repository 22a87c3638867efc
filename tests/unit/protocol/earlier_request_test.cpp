// A crash of the controller has brought back an earlier request of the host, which has ended.
#include <gtest/gtest.h>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

constexpr WallTime taken(1'000'000s);  // When the present request was.

Phase phase_if_ended_at(WallTime end) {
  const std::string earlier = request_name(taken - 10s, "a");
  const std::string reason =
      format_record({.cause = Cause::request, .boot = "b", .claim = earlier});
  const SlurmView view{.nodes = {{.name = "host", .drain = true, .reason = reason}}};
  const Rules rules{.node = "host", .tray = {.host = "host", .clients = {"client"}}};
  Memory memory{.boot = "b",
                .request = {.phase = Phase::waiting,
                            .record = {.cause = Cause::request, .claim = request_name(taken, "b")},
                            .stored = taken}};
  note_end(memory, earlier, end);
  return follow_request({.rules = rules,
                         .now = {.wall = taken + 5s},
                         .view = view,
                         .self = view.nodes.front(),
                         .settings = {.controller_started = taken + 2s},
                         .peers = {},
                         .refused = {}},
                        memory);
}

TEST(EarlierRequest, ItsEndCancelsThePresentOneOnlyIfItCameLater) {
  EXPECT_EQ(phase_if_ended_at(taken), Phase::handing_back);
  EXPECT_EQ(phase_if_ended_at(taken + 3s), Phase::none);
}

}  // namespace
}  // namespace sharedio
