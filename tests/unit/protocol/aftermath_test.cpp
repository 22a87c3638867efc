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

// The host has made it anew from its reason, in the second in which its command wrote it again.
TEST(Aftermath, ACopyOfAClaimThatSlurmWouldNotTakeIsNotWritten) {
  const Claim shown{ClaimKind::service, "a", 1, ClaimStage::waiting, today};
  const SlurmView view{.nodes = {{.name = "host", .claims = {shown}}}};
  const Rules rules{.node = "host", .tray = {.host = "host", .clients = {"client"}}};
  const Names refused;
  const SlurmSettings settings;
  const std::map<std::string, Peer> peers;
  const Facts facts{rules,    {.wall = today}, today,  view, view.nodes.front(),
                    settings, peers,           refused};
  Memory memory{.claims = {shown}};
  memory.claims.front().rates = {0};
  EXPECT_FALSE(store_claims(facts, memory));
  ++memory.claims.front().n;
  EXPECT_TRUE(store_claims(facts, memory));
}

TEST(Aftermath, ASleepingClientIsFreedUnlessItHasJustBeenSwitchedOn) {
  EXPECT_TRUE(frees_client({}));
  EXPECT_FALSE(frees_client(today - 59s));
  EXPECT_TRUE(frees_client(today - 60s));
}

}  // namespace
}  // namespace sharedio
