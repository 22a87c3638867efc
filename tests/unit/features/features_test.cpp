#include "common/features/features.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/features/equipment.h"
#include "common/features/weights.h"

namespace sharedio {
namespace {

using testing::ElementsAre;

std::string x86(const char* vendor, int family, int model, int stepping, const char* name,
                const char* flags) {
  return fmt::format(
      "processor\t: 0\nvendor_id\t: {}\ncpu family\t: {}\nmodel\t\t: {}\nmodel name\t: {}\n"
      "stepping\t: {}\nflags\t\t: fpu {}\n\n",
      vendor, family, model, name, stepping, flags);
}

std::string features_of(const std::string& cpuinfo, const std::vector<Port>& ports = {},
                        Role role = Role::none) {
  return join(node_features(cpuinfo, ports, role), ",");
}

TEST(Features, NameTheCpu) {
  const auto* const amd = "AuthenticAMD";
  const auto* const intel = "GenuineIntel";
  const std::pair<std::string, const char*> scenarios[] = {
      {x86(amd, 23, 1, 2, "AMD EPYC 7281 16-Core Processor", "avx avx2"),
       "amd,7281,zen,avx2,has_avx2"},
      {x86(amd, 23, 49, 0, "AMD EPYC 7H12 64-Core Processor", "avx2"),
       "amd,7h12,zen2,avx2,has_avx2"},
      {x86(amd, 25, 160, 2, "AMD EPYC 9754 128-Core Processor", "avx2 avx512f"),
       "amd,9754,zen4,avx512,has_avx2,has_avx512"},
      {x86(amd, 25, 1, 1, "AMD EPYC", ""), "amd,zen3"},
      {x86(amd, 27, 1, 0, "AMD Eng Sample", ""), "amd,amd_f27m1"},
      {x86(intel, 6, 85, 4, "Intel(R) Xeon(R) Gold 6148 CPU @ 2.40GHz", ""), "intel,6148,skylake"},
      {x86(intel, 6, 85, 7, "Intel(R) Xeon(R) CPU @ 2.80GHz", ""), "intel,cascadelake"},
      {x86(intel, 6, 85, 11, "Intel(R) Xeon(R) Platinum 8380H", ""), "intel,8380h,cooperlake"},
      {x86(intel, 6, 45, 7, "Intel(R) Xeon(R) CPU E5-2670 0 @ 2.60GHz", "sse4_2 avx"),
       "intel,2670,sandybridge,avx"},
      {x86(intel, 6, 207, 2, "INTEL(R) XEON(R) PLATINUM 8592+", ""), "intel,8592,emeraldrapids"},
      {x86(intel, 6, 183, 1, "13th Gen Intel(R) Core(TM) i9-13900K", ""),
       "intel,13900k,raptorlake"},
      {x86("Other", 6, 1, 1, "x 1234,Weight=1 $(id)", "avx512fake"), "1234"},
      {"CPU implementer\t: 0x46\nCPU part\t: 0x001\nFeatures\t: asimd sve\n",
       "fujitsu,a64fx,sve,has_sve"},
      {"processor : 0\r\ncpu : POWER10 (architected), altivec supported\r\n",
       "ibm,power10,altivec"},
      {"", ""},
      {"cpu : power", "ibm"},
  };
  for (const auto& [cpuinfo, want] : scenarios) EXPECT_EQ(features_of(cpuinfo), want);
}

TEST(Features, ComeFromTheFirstProcessorAlone) {
  EXPECT_EQ(features_of("processor : 0\nflags : avx\n\nprocessor : 1\nvendor_id : AuthenticAMD\n"),
            "avx");
}

TEST(Features, TheLinkSpeedIsThatOfTheFastestTrainedInfiniBandPort) {
  const auto port = [](const char* layer, const char* state, const char* rate) {
    return Port{.link_layer = layer, .state = state, .rate = rate};
  };
  const Port hdr = port("InfiniBand", "ACTIVE", "100 Gb/sec (2X HDR)");
  EXPECT_EQ(features_of("", {hdr, port("InfiniBand", "INIT", "400 Gb/sec (4X NDR)")}), "ib_400g");
  EXPECT_EQ(features_of("", {port("Ethernet", "ACTIVE", "200 Gb/sec"), hdr}), "ib_100g");
  EXPECT_EQ(features_of("", {port("InfiniBand", "DOWN", "10 Gb/sec (4X SDR)")}), "");
  EXPECT_EQ(features_of("", {port("InfiniBand", "ACTIVE", "")}), "");
  EXPECT_EQ(features_of("", {port("InfiniBand", "ACTIVE", "inf")}), "");
}

TEST(Features, OnlyTheRoleAndTheLinkSpeedAreVolatile) {
  EXPECT_EQ(features_of("", {}, Role::host), "sharedio_host");
  EXPECT_EQ(features_of("", {}, Role::client), "sharedio_client");
  for (const char* name : {"sharedio_host", "sharedio_client", "ib_400g"}) {
    EXPECT_TRUE(is_volatile_feature(name)) << name;
  }
  for (const char* name : {"zen4", "ib", "ib4", "ib_g", "ib_", "ib_big", "sharedio", ""}) {
    EXPECT_FALSE(is_volatile_feature(name)) << name;
  }
}

Names lines(const std::map<std::string, Names>& nodes, FillOrder order) {
  Names result;
  for (const auto& group : group_by_features(nodes, order)) {
    result.push_back(slurm_conf_line(group));
  }
  return result;
}

TEST(Weights, PutTheNewestNodesFirstOrLast) {
  const std::map<std::string, Names> nodes{{"a1", {"amd", "zen"}},
                                           {"a2", {"amd", "zen"}},
                                           {"b1", {"intel", "icelake"}},
                                           {"c1", {"amd", "zen4"}}};
  EXPECT_THAT(lines(nodes, FillOrder::newest_first),
              ElementsAre("NodeName=c1 Features=amd,zen4 Weight=726",
                          "NodeName=b1 Features=intel,icelake Weight=745",
                          "NodeName=a[1-2] Features=amd,zen Weight=791"));
  EXPECT_THAT(lines(nodes, FillOrder::oldest_first),
              ElementsAre("NodeName=a[1-2] Features=amd,zen Weight=209",
                          "NodeName=b1 Features=intel,icelake Weight=255",
                          "NodeName=c1 Features=amd,zen4 Weight=274"));
}

TEST(Weights, PutGpusAndLargeMemoryLastWhateverTheirAge) {
  const Names plain{"0x030000 0x1a03", "0x030000 0x1002", "0x020700 0x15b3"};
  EXPECT_THAT(equipment_features(plain, "MemTotal:  1584000000 kB\n", 384), ElementsAre());
  EXPECT_THAT(equipment_features(plain, "MemTotal:  1584000000 kB\n", 64), ElementsAre("bigmem"));
  EXPECT_THAT(equipment_features({"0x030200 0x10de", "0x030000 0x10de"}, "", 64),
              ElementsAre("gpu", "gpu_nvidia"));
  EXPECT_THAT(lines({{"g", {"zen4", "gpu"}}, {"m", {"zen4", "bigmem"}}, {"old", {"zen"}}},
                    FillOrder::newest_first),
              ElementsAre("NodeName=old Features=zen Weight=791",
                          "NodeName=m Features=zen4,bigmem Weight=1726",
                          "NodeName=g Features=zen4,gpu Weight=2726"));
}

TEST(Weights, AnArmCoreOfAnUnknownDesignerHasANameAndIsNotAncient) {
  const Names features = node_features(
      "CPU implementer\t: 0x6d\nCPU part\t: 0xd49\nFeatures\t: asimd\n", {}, Role::none);
  EXPECT_THAT(lines({{"a", features}}, FillOrder::newest_first),
              ElementsAre("NodeName=a Features=arm_6d,arm_6d_f0m3401,neon Weight=784"));
}

TEST(Weights, AnUnknownCpuIsNewUnlessItLacksModernInstructions) {
  EXPECT_THAT(lines({{"new", {"has_avx2"}}, {"old", {}}}, FillOrder::newest_first),
              ElementsAre("NodeName=new Features=has_avx2 Weight=1", "NodeName=old Weight=999"));
}

}  // namespace
}  // namespace sharedio
