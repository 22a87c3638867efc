// The switches above the leaves, their names, and the formats.
#include <gmock/gmock.h>

#include "common/core/hostlist.h"
#include "common/topology/description.h"
#include "common/topology/formats.h"
#include "tests/unit/topology/wiring.h"

namespace sharedio::topology {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Two pods of two leaves.
struct ThreeLevels : Wiring {
  Id core = add_switch("core");
  Id spine1 = add_switch("spine1");
  Id spine2 = add_switch("spine2");
  Id leaf1 = add_leaf("leaf1", "n[1-3]", {spine1});

  ThreeLevels() {
    add_leaf("leaf2", "n[4-6]", {spine1});
    add_leaf("leaf3", "n[7-9]", {spine2});
    add_leaf("leaf4", "n[10-12]", {spine2});
    cable(spine1, core);
    cable(spine2, core);
  }
};

TEST(Tree, ServersOnASpineOrACoreLeaveThePodsApart) {
  ThreeLevels wiring;
  wiring.add_hosts(wiring.spine1, "login1");
  wiring.add_hosts(wiring.core, "ufm1");
  const Lines lines = Result(wiring.plain()).lines();
  EXPECT_EQ(lines.at("spine1"), "login1");
  EXPECT_EQ(lines.at("spine1-group"), "leaf[1-2],spine1");
  EXPECT_EQ(lines.at("spine2"), "leaf[3-4]");
  EXPECT_EQ(lines.at("core-group"), "core,spine2,spine1-group");
}

TEST(Tree, ALeafOnTheCoreLeavesThePodsApart) {
  ThreeLevels wiring;
  wiring.add_leaf("service", "s[1-20]", {wiring.core});
  const Lines lines = Result(wiring.plain()).lines();
  EXPECT_EQ(lines.at("spine1"), "leaf[1-2]");
  EXPECT_EQ(lines.at("spine2"), "leaf[3-4]");
  EXPECT_EQ(lines.at("spine1-group"), "service,spine[1-2]");
}

TEST(Tree, ASwitchThatHangsOffALeafJoinsItsPod) {
  ThreeLevels wiring;
  wiring.add_leaf("extra", "x[1-2]", {wiring.leaf1});
  EXPECT_EQ(Result(wiring.plain()).lines().at("extra-group"), "extra,leaf[1-2]");
}

TEST(Tree, ALeafWithNoneOfTheNodesIsPrunedWithEveryReferenceToIt) {
  ThreeLevels wiring;
  wiring.cable(wiring.add_switch("empty"), wiring.spine1);
  const Result result(wiring.plain(), {.nodes = expand_hostlist("n[1-7]")});
  EXPECT_EQ(format_tree(result.tree),
            "# Written by sharedio topology.\n"
            "SwitchName=leaf1 Nodes=n[1-3]\n"
            "SwitchName=leaf2 Nodes=n[4-6]\n"
            "SwitchName=spine1 Switches=leaf[1-2]\n"
            "SwitchName=leaf3 Nodes=n7\n"
            "SwitchName=core Switches=leaf3,spine1\n");
}

TEST(Tree, UnconnectedFabricsGetNoInventedRoot) {
  ThreeLevels wiring;
  wiring.add_leaf("lab", "x[1-2]");
  EXPECT_THAT(island_tops(Result(wiring.plain()).tree), ElementsAre("lab", "core"));
}

TEST(Tree, ALongChainOfSwitchesStaysShallow) {
  Wiring wiring;
  auto last = wiring.add_leaf("first", "n1");
  for (int i = 0; i < 500; ++i) {
    const auto next = wiring.add_switch("link" + std::to_string(i));
    wiring.cable(last, next);
    last = next;
  }
  wiring.add_leaf("last", "n2", {last});
  EXPECT_EQ(Result(wiring.plain()).lines(),
            (Lines{{"first", "n1"}, {"last", "n2"}, {"first-group", "first,last"}}));
}

TEST(Tree, ASplitGetsItsOwnCopyOfTheSwitches) {
  const auto dump = ThreeLevels().plain();
  const Selection nodes{.nodes = expand_hostlist("n[1-6]")};
  EXPECT_EQ(Result(dump, nodes, {{"amd", {"n3", "N4", "n5", "n99"}}, {"big", {"n5"}}}).lines(),
            (Lines{{"leaf1", "n[1-2]"},
                   {"leaf2", "n6"},
                   {"spine1", "leaf[1-2]"},
                   {"leaf1-amd", "n3"},
                   {"leaf2-amd", "n4"},
                   {"spine1-amd", "leaf1-amd,leaf2-amd"},
                   {"leaf2-amd-big", "n5"}}));
  EXPECT_THAT(refusal([&] { Result(dump, nodes, {{"typo", {"m1"}}}); }), HasSubstr("'typo'"));
}

TEST(Tree, AJoinTakesSwitchesNodesOrEveryIsland) {
  Result result(ThreeLevels().plain(), {.ethernet = {"e1", "e2"}});
  add_join(result.tree, {"ethernet", {"e1", "e2"}});
  add_join(result.tree, {"top", {"all", "CORE"}});
  EXPECT_EQ(result.lines().at("ethernet"), "alone-e[1-2]");
  EXPECT_EQ(result.lines().at("top"), "core,ethernet");
  EXPECT_THAT(refusal([&] { add_join(result.tree, {"Leaf1", {"e1"}}); }), HasSubstr("that name"));
  EXPECT_THAT(refusal([&] { add_join(result.tree, {"x", {"leaf9"}}); }), HasSubstr("'leaf9'"));
}

TEST(SwitchName, IsTheSitesOwnAndValid) {
  const std::pair<std::string, std::string> scenarios[] = {
      {"MF0;ib5:SX6036/U1", "ib5"},
      {"MF0;core:CS7500/L01/U2", "core-L01-U2"},
      {" rack 4, top ", "rack-4-top"},
      {"a Nodes=b\nInclude /x", "a-Nodes-b-Include-x"},
      {"Quantum-2 Mellanox Technologies", ""},
      {"\xc3\xa6\xc3\xb8", ""},
      {"s123456789012345678901234", ""},
      {std::string(64, 'x'), std::string(47, 'x')},
  };
  for (const auto& [description, want] : scenarios) EXPECT_EQ(switch_name(description), want);
}

TEST(SwitchName, IsNeverGivenTwice) {
  Wiring wiring;
  wiring.add_leaf("same", "n1");
  wiring.add_leaf("SAME", "n2");
  wiring.add_leaf("same-0002c90300000000", "n3");
  wiring.add_leaf("alone-e1", "n4");
  const std::string stem(60, 'e');
  const Lines lines = Result(wiring.plain(), {.ethernet = {"e1", stem + "1", stem + "2"}}).lines();
  EXPECT_EQ(lines.size(), 7U);
  EXPECT_EQ(lines.at("same-0002c90300000000"), "n1");
  EXPECT_EQ(lines.at("alone-e1_2"), "e1");
  for (const auto& [name, members] : lines) EXPECT_TRUE(is_node_name(name)) << name;
}

const Tree small{{"a", {"n1", "n2", "n3"}}, {"b", {"n4", "n5"}}, {"top", {}, {"a", "b"}}};

TEST(Formats, TheBaseBlockIsNoLargerThanTheSmallestLeaf) {
  EXPECT_THAT(format_blocks(small, {}),
              HasSubstr("BlockName=a Nodes=n[1-3]\nBlockName=b Nodes=n[4-5]\nBlockSizes=2\n"));
  EXPECT_THAT(format_blocks(small, parse_block_sizes("2, 8")), HasSubstr("BlockSizes=2,8\n"));
  for (const char* sizes : {"0", "2,6", "4,2", "2,2", "2,", "x", "1,65536"}) {
    EXPECT_THAT(refusal([&] { parse_block_sizes(sizes); }), HasSubstr("power of two")) << sizes;
  }
}

}  // namespace
}  // namespace sharedio::topology
