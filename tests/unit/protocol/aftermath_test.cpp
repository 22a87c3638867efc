// What a host does for a client that cannot undo its own drain.
#include <gtest/gtest.h>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

constexpr WallTime today(1'000'000s);

// Whether the host writes its silent and sleeping client, which was last switched on at that time.
bool frees_client(WallTime switched_on) {
  Record record = host_reset_record("host", "client");
  record.since = switched_on;
  const SlurmView view{.nodes = {{.name = "host"},
                                 {.name = "client",
                                  .drain = true,
                                  .powered_down = true,
                                  .reason = format_record(record)}}};
  const Rules rules{.node = "host", .tray = {.host = "host", .clients = {"client"}}};
  Memory memory{.registered = true};
  return decide_aftermath({.rules = rules,
                           .now = {.wall = today},
                           .view = view,
                           .self = view.nodes.front(),
                           .settings = {.resume_timeout = 60s},
                           .peers = {},
                           .refused = {},
                           .called = true},
                          memory)
      .has_value();
}

TEST(Aftermath, ASleepingClientIsFreedUnlessItHasJustBeenSwitchedOn) {
  EXPECT_TRUE(frees_client({}));
  EXPECT_FALSE(frees_client(today - 59s));
  EXPECT_TRUE(frees_client(today - 60s));
}

}  // namespace
}  // namespace sharedio
