#include "common/topology/check.h"

#include <gmock/gmock.h>

#include "common/core/hostlist.h"
#include "common/topology/formats.h"
#include "common/topology/site_file.h"
#include "tests/unit/topology/wiring.h"

namespace sharedio::topology {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum Difference::Kind;
using Differences = std::vector<Difference>;

// n[1-3] also have a second rail.
Result fabric(const Selection& selection = {}) {
  Wiring wiring;
  const auto spine = wiring.add_switch("spine");
  wiring.add_leaf("leaf1", "n[1-3]", {spine});
  wiring.add_leaf("leaf2", "n[4-6]", {spine});
  const auto rail = wiring.add_switch("rail");
  wiring.cable(rail, spine);
  wiring.add_hosts(rail, "n[1-3]", "HCA-2");
  return Result(wiring.plain(), selection);
}

Comparison check(const std::string& file, const Selection& selection = {}) {
  const Result result = fabric(selection);
  return compare(read_site_file(file, "f"), result.graph, result.roster.members, result.placement,
                 selection.nodes.has_value());
}

TEST(Check, NamesEachNodeThatDiffers) {
  const struct {
    const char* story;
    const char* file;
    Differences want;
  } scenarios[] = {
      {"names are the site's own", "SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[4-6]", {}},
      {"typed by hand",
       "# ours\r\nswitchname = a  nodes=n1, n[2-3] LinkSpeed=9\r\n\r\nSWITCHNAME=b \\\r\n "
       "Nodes=N[4-6]\r\n",
       {}},
      {"any rail will do", "SwitchName=rail Nodes=n[1-3]\nSwitchName=b Nodes=n[4-6]", {}},
      {"a leaf divided on purpose",
       "SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n4\nSwitchName=c Nodes=n[5-6]",
       {}},
      {"two swapped",
       "SwitchName=a Nodes=n[1-2,6]\nSwitchName=b Nodes=n[3-5]",
       {{moved, "n3", "b", "leaf1"}, {moved, "n6", "a", "leaf2"}}},
      {"a tie",
       "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=leaf2 Nodes=n[5-6]",
       {{moved, "n4", "b", "leaf2"}}},
      {"a real name outweighs the majority",
       "SwitchName=leaf1 Nodes=n[1,4-5]\nSwitchName=a Nodes=n[2-3]\nSwitchName=b Nodes=n6",
       {{moved, "n4", "leaf1", "leaf2"}, {moved, "n5", "leaf1", "leaf2"}}},
      {"it was down when the file was written",
       "SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[4-5]\nSwitchName=alone-n6 Nodes=n6",
       {{moved, "n6", "alone-n6", "leaf2"}}},
      {"one new and one gone",
       "SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[4-5,7]",
       {{missing_from_file, "n6", "", "leaf2"}, {missing_from_fabric, "n7", "b", ""}}},
      {"faults of the file itself",
       "SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[3-6]\nSwitchName=t Switches=a,b,c",
       {{repeated, "n3", "a,b", "leaf1"}, {undefined_switch, "c", "t", ""}}},
  };
  for (const auto& [story, file, want] : scenarios) {
    EXPECT_EQ(check(file).differences, want) << story;
  }
}

TEST(Check, ExcusesEthernetNodesAndIgnoresThoseThatWereNotAskedFor) {
  const auto result = check("SwitchName=a Nodes=n[1-3]\nSwitchName=e Nodes=e[1-2]",
                            {.nodes = expand_hostlist("n[1-2],e[1-2]"), .ethernet = {"e1"}});
  EXPECT_EQ(result.differences, (Differences{{missing_from_fabric, "e2", "e", ""}}));
  EXPECT_THAT(result.ignored, ElementsAre("n3"));
}

TEST(Check, AcceptsEveryFormatThatWeWrite) {
  const Selection selection{.ethernet = {"e1"}};
  const Tree tree = fabric(selection).tree;
  for (const auto& file : {format_tree(tree), format_blocks(tree, {}), format_yaml(tree)}) {
    EXPECT_THAT(check(file, selection).differences, IsEmpty()) << file;
  }
}

TEST(SiteFile, OfSeveralTopologiesTheDefaultIsRead) {
  const Tree tree = read_site_file(
      "---\n- topology: one\n  tree:\n    switches:\n    - switch: s\n      nodes: x\n"
      "- topology: two\n  block:\n    block_sizes:\n      - 2\n    blocks:\n"
      "      - block: b1  # first\n        nodes: 'n[1-2]'\n  cluster_default: true\n",
      "f");
  ASSERT_EQ(tree.size(), 1U);
  EXPECT_EQ(tree[0].name, "b1");
  EXPECT_THAT(tree[0].nodes, ElementsAre("n1", "n2"));
}

TEST(SiteFile, ARefusalNamesTheLineAndTheCause) {
  const std::pair<const char*, const char*> scenarios[] = {
      {"# nothing\n", "f: it defines no switch"},
      {"\nSwitchName=a Nodes=n[1-", "f:2: broken host list"},
      {"SwitchName=a Node=n1", "f:1: unknown key Node"},
      {"SwitchName='a Nodes=n1'", "runs into the next key"},
      {"NodeName=n1", "f:1: expected SwitchName or BlockName"},
      {"SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2", "f:2: 'a' is defined twice"},
      {"SwitchName=a Nodes=n[1-999999999]", "the limit"},
      {"- topology: t\n  tree: {switches: []}", "f:2: YAML's {...} style"},
      {"- topology: t\n  nodes: n1", "f:2: a list that belongs to no switch"},
  };
  for (const auto& scenario : scenarios) {
    EXPECT_THAT(refusal([&] { read_site_file(scenario.first, "f"); }), HasSubstr(scenario.second));
  }
}

}  // namespace
}  // namespace sharedio::topology
