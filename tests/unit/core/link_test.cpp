#include "common/core/link.h"

#include <gmock/gmock.h>

namespace sharedio {
namespace {

Port port(const char* device, const char* state, const char* layer = "InfiniBand") {
  return {.device = device, .number = 1, .link_layer = layer, .state = state};
}

TEST(Link, JudgesOnlyThePortsThatANodeUses) {
  const LinkRules tray{.required = true};
  const LinkRules unpaired;
  const struct {
    const char* story;
    LinkRules rules;
    std::vector<std::vector<Port>> readings;
    const char* fault;
  } scenarios[] = {
      {"a tray's node needs a port", tray, {{}}, "there is no InfiniBand port"},
      {"Ethernet is no link",
       tray,
       {{port("irdma0", "ACTIVE", "Ethernet")}},
       "there is no InfiniBand port"},
      {"an unpaired node needs none", unpaired, {{}}, ""},
      {"nor one that was never cabled", unpaired, {{port("a", "DOWN")}}, ""},
      {"a cabled one counts",
       unpaired,
       {{port("a", "INIT")}},
       "a/1 is INIT and waits for a subnet manager"},
      {"an unused second port", tray, {{port("a", "DOWN"), port("b", "ACTIVE")}}, ""},
      {"a used second port",
       unpaired,
       {{port("a", "ACTIVE"), port("b", "ACTIVE")}, {port("a", "ACTIVE"), port("b", "DOWN")}},
       "b/1 is DOWN"},
      {"a device that vanishes", unpaired, {{port("a", "ACTIVE")}, {}}, "a/1 is gone"},
      {"unknown is not up",
       unpaired,
       {{port("a", "ACTIVE")}, {port("a", "")}},
       "the state of a/1 cannot be read"},
      {"Ports=none", {.expected = Names{}, .required = true}, {{port("a", "DOWN")}}, ""},
  };
  for (const auto& [story, rules, readings, fault] : scenarios) {
    Link link;
    for (const auto& ports : readings) update_link(link, rules, ports, {}, 0s);
    EXPECT_EQ(link.fault, fault) << story;
    EXPECT_EQ(link.up, link.fault.empty()) << story;
  }
}

TEST(Link, ADeviceThatUdevRenamesIsStillThere) {
  Link link;
  for (const char* name : {"mlx5_0", "ibp65s0"}) {
    Port renamed = port(name, "ACTIVE");
    renamed.node_guid = "0c42:a103:0000:0010";
    update_link(link, {}, {renamed}, {}, 0s);
    EXPECT_TRUE(link.up) << name;
  }
}

TEST(Link, ADropBetweenTwoReadingsRestartsTheClock) {
  Link link;
  update_link(link, {}, {port("a", "ACTIVE")}, {}, 1s);
  update_link(link, {}, {port("a", "ACTIVE")}, {"other/1"}, 20s);
  EXPECT_EQ(link.stable_at(10s), 11s);
  update_link(link, {}, {port("a", "ACTIVE")}, {"a/1"}, 30s);
  EXPECT_EQ(link.stable_at(10s), 40s);
}

}  // namespace
}  // namespace sharedio
