#include "common/health/diagnosis.h"

#include <gtest/gtest.h>

#include <set>

#include "common/config/config.h"
#include "common/health/detect.h"
#include "common/health/drops.h"
#include "common/health/site.h"
#include "common/health/stress.h"
#include "tests/unit/health/story.h"

namespace sharedio {
namespace {

Names codes(const Findings& findings) {
  Names names;
  for (const auto& finding : findings) names.push_back(finding.code);
  return names;
}

TEST(Drops, TheStrongestComesFirstAndDoubtIsSaid) {
  const struct {
    const char* story;
    DropTally tally;
    const char* first;
    bool decides;
  } scenarios[] = {
      {"failovers", {.drops = 6, .hot = 1, .failover = 5}, "failover", true},
      {"heat, which is rare",
       {.drops = 6, .hot = 6, .samples = 900, .hot_samples = 40},
       "heat",
       true},
      {"it is always hot",
       {.drops = 6, .hot = 6, .samples = 900, .hot_samples = 900},
       "heat",
       false},
      {"always hot, and failovers",
       {.drops = 6, .hot = 6, .failover = 5, .samples = 900, .hot_samples = 900},
       "failover",
       true},
      {"a tie", {.drops = 6, .failover = 5, .cable = 6}, "cable", false},
      {"too few", {.drops = 2, .cable = 2}, "cable", false},
      {"one crash of the host", {.drops = 1, .partner = 1}, "partner", true},
  };
  for (const auto& [story, tally, first, decides] : scenarios) {
    Finding finding;
    explain_drops(finding, tally, 80);
    EXPECT_EQ(finding.coincidences.at(0).with, first) << story;
    EXPECT_EQ(!contains(finding.cause, "does not decide"), decides) << story;
  }
}

TEST(Drops, OneDropOnEachOfManyNodesIsAPatternOfTheFabric) {
  std::vector<History> nodes;
  for (const char* name : {"a", "b", "c", "d"}) {
    Story story(name);
    story.port.sm_lid = 2;
    story.pass(2s);
    story.drop();
    nodes.push_back(story.history);
  }
  const Finding first = in_order(examine_links({Config(), nodes, {}, nodes[0].sampled})).at(0);
  EXPECT_EQ(first.code, "fabric-drops");
  EXPECT_EQ(first.coincidences.at(0).text, "4 of 4 drops came within 10 s of a failover");
}

TEST(Drops, TraysThatDropAtOneMomentShareTheCause) {
  const Config config = parse_config("Trays=n[1-4]", "test");
  const auto cause = [&](const char* other, std::chrono::seconds lag) {
    Story first("n2");
    Story second(other);
    second.pass(lag);
    for (int i = 0; i < 3; ++i) first.drop(), second.drop();
    const std::vector nodes{first.history, second.history};
    return in_order(examine_links({config, nodes, {}, second.now()})).at(0).cause;
  };
  EXPECT_TRUE(contains(cause("n4", 1s), "a switch"));
  EXPECT_TRUE(contains(cause("n4", 9s), "does not decide"));
  EXPECT_TRUE(contains(cause("n1", 0s), "does not decide")) << "a tray's nodes have one link";
}

TEST(Roles, OnlyADropThatGoesWithTheClientsRebootSuggestsASwap) {
  const Tray tray{.host = "n1", .clients = {"n2"}};
  Story story("n1");
  const auto hear = [&](const char* boot) {
    track_partner(story.history, {"n2", boot, story.now()}, tray);
  };
  hear("first");
  story.pass(1h);
  story.drop();
  hear("after a long sleep");
  EXPECT_EQ(story.history.took_link, "");
  story.drop();
  hear("with the adapter");
  EXPECT_EQ(story.history.took_link, "n2");
  story.pass(60s);
  hear("without it");
  EXPECT_EQ(story.history.took_link, "");
}

TEST(Links, ASlowerLinkIsFoundButTheTwoLanesOfASplitCableAreNot) {
  Story story;
  story.port.rate = "200 Gb/sec (2X NDR)";
  story.drop();
  const WallTime later = story.now();
  EXPECT_EQ(codes(examine_links({Config(), {story.history}, {}, later, later})), Names{"degraded"});
  const Config split = parse_config("LinkRate=200", "test");
  EXPECT_TRUE(examine_links({split, {story.history}, {}, later, later}).empty());
}

TEST(Managers, AMasterOnAClientWhoseHostIsToRebootIsAFault) {
  Story story;
  story.history.ports[0].survey = {
      .answers = true, .managers = {{.lid = 9, .master = true, .description = "n3.site mlx5_0"}}};
  const Config config = parse_config("Trays=n[1-4]", "test");
  SlurmView view{.nodes = {{.name = "n3"}, {.name = "n4"}}};
  EXPECT_EQ(codes(examine_managers({config, {story.history}, view})),
            Names{"master-on-compute-node"});
  view.nodes[1].reboot_requested = true;
  EXPECT_EQ(codes(examine_managers({config, {story.history}, view})),
            Names{"master-about-to-reboot"});
}

TEST(Guids, OnlyTwoNodesWithOneSystemGuidAreAPair) {
  const auto port = [](const char* node_guid, const char* system_guid) {
    return std::vector<Port>{
        {.link_layer = "InfiniBand", .node_guid = node_guid, .sys_image_guid = system_guid}};
  };
  const NodePorts ports{{"n1", port("a0", "a0")},
                        {"n2", port("a4", "a0")},
                        {"n3", port("b0", "b3")},
                        {"n4", port("c0", "0000:0000")},
                        {"n5", port("d0", "0000:0000")}};
  EXPECT_EQ(format_trays(detect_trays(ports)), "Trays=n[1-2] Host=first\n");
  std::vector<History> nodes;
  for (const auto& [node, own] : ports)
    nodes.push_back({.node = node, .ports = {{.port = own[0]}}});
  const Findings findings = examine_adapters({parse_config("Trays=n[2-3]", "test"), nodes, {}});
  ASSERT_EQ(codes(findings), (Names{"pairing", "pairing"}));
  EXPECT_EQ(findings[0].nodes, (Names{"n1", "n2"}));
  EXPECT_EQ(findings[1].nodes, (Names{"n2", "n3"}));
}

TEST(Site, EachWeakSettingIsFoundAlone) {
  const std::string sound =
      "RebootProgram = /usr/sbin/sharedio-reboot\nPrologFlags = Alloc,Contain\n"
      "SchedulerParameters = bf_interval=5,nohold_on_prolog_fail\nResumeTimeout = 900 sec\n"
      "SuspendProgram = /usr/sbin/sharedio-suspend\nResumeProgram = /usr/sbin/sharedio-resume\n";
  const std::string commands = "SuspendCommand=/a\nResumeCommand=/b\n";
  const struct {
    const char* slurm;
    std::string ours;
    Names wanted;
  } scenarios[] = {
      {"", commands, {}},
      {"", "ResumeCommand=/b", {"power-command"}},
      {"SlurmctldParameters = reboot_from_controller", commands, {"reboot-from-controller"}},
      {"SlurmctldParameters = reboot_from_controller", commands + "ControllerRebootCommand=/c", {}},
      {"AuthType = auth/slurm", commands, {"no-key"}},
      {"AuthType = auth/slurm", commands + "KeyFile=/k", {}},
      {"NodeFeaturesPlugins = node_features/helpers,node_features/sharedio",
       commands,
       {"plugin-order"}},
      {"NodeFeaturesPlugins = node_features/sharedio,node_features/helpers", commands, {}},
      {"PrologEpilogTimeout = 20", commands, {"prolog-timeout"}},
  };
  for (const auto& [slurm, ours, wanted] : scenarios) {
    const Site site{.keys = parse_slurm_keys(sound + slurm),
                    .power_saving = true,
                    .munge_runs = false,
                    .spank = InstalledPlugin{"spank", 0x180b05},
                    .spank_required = true};
    EXPECT_EQ(codes(examine_site(site, parse_config("Trays=n[1-2]\n" + ours, "test"))), wanted)
        << slurm;
  }
}

TEST(Site, OnlyTheFeaturesPluginMustMatchTheMicroRelease) {
  const Site site{
      .keys = {{"prologflags", "Alloc"}, {"schedulerparameters", "nohold_on_prolog_fail"}},
      .version = parse_slurm_version("slurm-wlm 24.11.6\n"),
      .spank = InstalledPlugin{"spank", 0x180b05},
      .spank_required = true,
      .node_features = InstalledPlugin{"features", 0x180b05}};
  const Findings findings = examine_site(site, Config());
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].seen, "features is built for Slurm 24.11.5, and this is 24.11.6");
}

TEST(Stress, EveryNodeIsLoadedNoPairRepeatsAndEachCrossesTrays) {
  const Config config = parse_config("Trays=n[1-20]", "test");
  Names nodes{"n1", "n2"};
  while (nodes.size() < 20) {
    nodes.push_back("n" + std::to_string(nodes.size() + 1));
    std::set<std::string> loaded;
    std::set<std::pair<std::string, std::string>> pairs;
    const auto rounds = plan_rounds(nodes, config);
    for (const auto& round : rounds) {
      std::set<std::string> busy;
      for (const auto& [a, b] : round) {
        EXPECT_TRUE(busy.insert(a).second && busy.insert(b).second && pairs.emplace(a, b).second);
        EXPECT_NE(config.tray_of(a).host, config.tray_of(b).host);
      }
      loaded.merge(busy);
    }
    EXPECT_EQ(loaded.size(), nodes.size());
  }
}

}  // namespace
}  // namespace sharedio
