// Which nodes appear, and under which leaf.
#include <gmock/gmock.h>

#include "common/core/hostlist.h"
#include "tests/unit/topology/wiring.h"

namespace sharedio::topology {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string one_leaf(const Names& descriptions) {
  Wiring wiring;
  const auto leaf = wiring.add_switch("leaf");
  for (const auto& description : descriptions) wiring.add_adapter(leaf, description);
  return wiring.plain();
}

TEST(Roster, AggregationNodesAndUnnamedAdaptersAreNoNodes) {
  const Result result(
      one_leaf({"n1 HCA-1", "mellanox7 mlx5_0 ", "Mellanox Technologies Aggregation Node",
                "MT4129 ConnectX7   Mellanox Technologies", "MT25408",
                "localhost.localdomain HCA-1", "@ HCA-1", " HCA-1", "", "QLogic Infiniband HCA",
                "$(reboot) HCA-1", "a,b HCA-1", "n[1-9] HCA-1"}));
  EXPECT_EQ(result.lines(), (Lines{{"leaf", "mellanox7,n1"}}));
  EXPECT_EQ(result.roster.left_out.aggregation_nodes, 1U);
  EXPECT_EQ(result.roster.left_out.unnamed.size(), 10U);
}

TEST(Roster, AFabricWithNoNamedHostIsRefused) {
  EXPECT_THAT(refusal([] { Result(one_leaf({"MT4123 ConnectX6"})); }), HasSubstr("rdma-ndd"));
}

TEST(Roster, OnlyTheNodesAppearAndAllOfThemDo) {
  const Result result(one_leaf({"n1 HCA-1", "oss1 HCA-1"}),
                      {.nodes = Names{"n1", "n2", "n3", "n1"}, .ethernet = {"N3", "n9"}});
  EXPECT_EQ(result.lines(), (Lines{{"leaf", "n1"}, {"alone-n2", "n2"}, {"alone-n3", "n3"}}));
  EXPECT_THAT(result.roster.left_out.unknown, ElementsAre("oss1"));
  EXPECT_FALSE(result.roster.members.at(1).ethernet);
  EXPECT_TRUE(result.roster.members.at(2).ethernet);
}

TEST(Roster, EthernetNodesAreAddedToThoseOfADump) {
  EXPECT_EQ(Result(one_leaf({"n1 HCA-1"}), {.ethernet = {"e1", "N1"}}).lines(),
            (Lines{{"leaf", "n1"}, {"alone-e1", "e1"}}));
}

TEST(Roster, AHostIsMatchedToItsNodeHoweverItIsSpelt) {
  const struct {
    const char* story;
    Names descriptions;
    Selection selection;
    const char* want;
  } scenarios[] = {
      {"a domain goes", {"n1.example.org HCA-1", "n1 HCA-2"}, {}, "n1"},
      {"one host in two cases", {"N1 HCA-1", "n1 HCA-2"}, {}, "n1"},
      {"Slurm's spelling wins", {"n1.example.org HCA-1"}, {.nodes = Names{"N1"}}, "N1"},
      {"a node with a domain", {"n1 HCA-1"}, {.nodes = Names{"n1.example.org"}}, "n1.example.org"},
      {"only domains differ",
       {"n.a HCA-1", "n.b HCA-1"},
       {.nodes = Names{"n.a", "n.b"}},
       "n.a,n.b"},
      {"a suffix", {"n1-ib HCA-1", "n2-IB HCA-1"}, {.suffixes = {"-ib"}}, "n[1-2]"},
      {"a part of a domain", {"n1.r2.site HCA-1"}, {.suffixes = {"site"}}, "n1.r2"},
      {"NodeHostname",
       {"box7 HCA-1"},
       {.nodes = Names{"n1", "n2"}, .hostnames = {{"n1", "box7.site"}, {"n2", "box7"}}},
       "n[1-2]"},
  };
  for (const auto& [story, descriptions, selection, want] : scenarios) {
    EXPECT_EQ(Result(one_leaf(descriptions), selection).lines(), (Lines{{"leaf", want}})) << story;
  }
}

TEST(Roster, AFilterPicksTheComputeFabricOverAStorageSwitch) {
  Wiring wiring;
  wiring.add_hosts(wiring.add_switch("storage"), "n[1-4],oss1", "mlx5_10");
  wiring.add_hosts(wiring.add_switch("leaf1"), "n[1-2]", "mlx5_1");
  wiring.add_hosts(wiring.add_switch("leaf2"), "n[3-4]", "mlx5_1");
  const auto dump = wiring.plain();
  for (const char* pattern : {"mlx5_1", "MLX5_[0-3]", "mlx5_1/1"}) {
    const Result result(dump, {.adapters = {pattern}});
    EXPECT_EQ(result.lines(), (Lines{{"leaf1", "n[1-2]"}, {"leaf2", "n[3-4]"}})) << pattern;
    EXPECT_THAT(result.roster.left_out.filtered, ElementsAre("oss1"));
  }
  EXPECT_THAT(refusal([&] { Result(dump, {.adapters = {"HCA-1"}}); }),
              HasSubstr("the fabric has mlx5_1, mlx5_10"));
}

TEST(Placement, NodesOnTheSameRailsStayTogetherHoweverTheirAdaptersAreNamed) {
  Wiring wiring;
  const auto spine = wiring.add_switch("spine");
  const auto second = wiring.add_switch("a");
  const auto first = wiring.add_switch("b");
  wiring.cable(first, spine);
  wiring.cable(second, spine);
  wiring.add_hosts(first, "n[1-2]", "mlx5_2");
  wiring.add_hosts(second, "n[1-2]", "mlx5_10");
  wiring.add_hosts(first, "n3", "HCA-2");
  wiring.add_hosts(second, "n3", "HCA-1");
  EXPECT_EQ(Result(wiring.plain()).lines(), (Lines{{"b", "n[1-3]"}}));
}

TEST(Placement, ANodeOnTwoFabricsGoesToTheLarger) {
  Wiring wiring;
  wiring.add_hosts(wiring.add_switch("lab"), "n1,x1", "HCA-1");
  wiring.add_hosts(wiring.add_switch("main"), "n[1-3]", "HCA-2");
  EXPECT_EQ(Result(wiring.plain()).lines(), (Lines{{"lab", "x1"}, {"main", "n[1-3]"}}));
}

TEST(Placement, AClientLandsOnItsHostsLeafHoweverTheFabricShowsIt) {
  Wiring wiring;
  const auto spine = wiring.add_switch("spine");
  const auto leaf = wiring.add_leaf("leaf1", "n[1-2],n6", {spine});
  const auto other = wiring.add_leaf("leaf2", "n8", {spine});
  const auto inner = wiring.add_switch("MF0;x:y/U1", 3);
  wiring.add_hosts(inner, "n[3-4]");
  wiring.cable(inner, leaf);
  wiring.add_hosts(leaf, "n7", "HCA-0");  // A card of the client's own.
  wiring.add_hosts(other, "n9");          // A client whose host does not show.
  const std::vector<Tray> trays{
      {"n2", {"n1"}}, {"n4", {"n3"}}, {"n6", {"n5"}}, {"n8", {"n7"}}, {"n10", {"n9"}}};
  const Lines want{{"leaf1", "n[1-6]"}, {"leaf2", "n[7-10]"}, {"spine", "leaf[1-2]"}};
  for (const auto& dump : {wiring.plain(), wiring.ports()}) {
    EXPECT_EQ(Result(dump, {.trays = trays}).lines(), want);
    EXPECT_EQ(Result(dump, {.nodes = expand_hostlist("n[1-10]"), .trays = trays}).lines(), want);
    EXPECT_EQ(Result(dump, {.nodes = Names{"n5"}, .trays = trays}).lines(),
              (Lines{{"leaf1", "n5"}}));
    EXPECT_EQ(Result(dump).lines().at("leaf1"), "n[1-4,6-7]") << "with no configuration";
  }
}

TEST(Placement, ANodeWithItsOwnAdapterIsNotVouchedForByItsTray) {
  const Selection selection{.nodes = Names{"n1", "n2"}, .trays = {{"n2", {"n1"}, Adapter::split}}};
  EXPECT_EQ(Result(one_leaf({"n2 HCA-1"}), selection).lines(),
            (Lines{{"leaf", "n2"}, {"alone-n1", "n1"}}));
}

TEST(Placement, OnlyASwitchInsideAnAdapterIsFoldedIntoItsLeaf) {
  const struct {
    const char* description;
    unsigned ports;
    const char* hosts;
    int uplinks;
    std::size_t folded;
  } scenarios[] = {
      {"s", 5, "n[1-4]", 1, 1},  {"s", 8, "n[1-2]", 1, 1}, {"ConnectX-7", 36, "n[1-2]", 1, 1},
      {"s", 12, "n[1-2]", 1, 0}, {"s", 8, "n[1-3]", 1, 0}, {"s", 4, "n[1-2]", 2, 0},
  };
  for (const auto& [description, ports, hosts, uplinks, folded] : scenarios) {
    Wiring wiring;
    const auto leaf = wiring.add_leaf("leaf", "m[1-9]");
    const auto small = wiring.add_switch(description, ports);
    wiring.add_hosts(small, hosts);
    for (int i = 0; i < uplinks; ++i) wiring.cable(small, leaf);
    EXPECT_EQ(Result(wiring.plain()).graph.virtual_switches, folded) << ports << " " << hosts;
  }
}

}  // namespace
}  // namespace sharedio::topology
