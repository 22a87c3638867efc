#include "common/fabric/sysfs.h"

#include <gtest/gtest.h>

#include "common/core/link.h"
#include "common/fabric/sampler.h"
#include "common/os/file.h"

namespace sharedio {
namespace {

namespace fs = std::filesystem;

class RealTrees : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::is_directory(SHAREDIO_DATA)) GTEST_SKIP() << "no real data in " SHAREDIO_DATA;
  }
  static std::vector<Port> read(const std::string& tree) {
    const std::string sysfs = SHAREDIO_DATA "/sysfs/" + tree;
    auto ports = read_ports(sysfs);
    for (auto& port : ports) read_counters(sysfs, port);
    return ports;
  }
};

TEST_F(RealTrees, EveryTreeGivesItsPortsWithTheirRates) {
  const std::map<std::string, std::map<std::string, double>> wanted{
      {"hwloc-mlx4-scif", {{"mlx4_0/1", 56}}},
      {"hwloc-qib", {{"qib0/1", 40}}},
      {"node_exporter", {{"i40iw0/1", 10}, {"mlx4_0/1", 40}, {"mlx4_0/2", 40}}},
      {"procfs", {{"hfi1_0/1", 100}, {"mlx4_0/1", 40}, {"mlx4_0/2", 40}, {"mlx5_0/1", 25}}}};
  for (const auto& [tree, rates] : wanted) {
    std::map<std::string, double> found;
    for (const auto& port : read(tree)) {
      found[port.name()] = port.gigabits().value_or(0);
      EXPECT_TRUE(port.active() && port.infiniband()) << tree << " " << port.name();
    }
    EXPECT_EQ(found, rates) << tree;
  }
}

TEST_F(RealTrees, IdentitiesAndCountersAreAsTheKernelWroteThem) {
  const Port mlx4 = read("hwloc-mlx4-scif").at(0);
  EXPECT_EQ(mlx4.lid, 0x3a4U);
  EXPECT_EQ(mlx4.sm_lid, 1U);
  EXPECT_EQ(mlx4.sys_image_guid, "0002:c903:00f9:bfa3");
  EXPECT_EQ(mlx4.description, "c412-603 HCA-1");
  const Port qib = read("hwloc-qib").at(0);
  EXPECT_EQ(qib.firmware, "");
  EXPECT_FALSE(changes_between(qib.counters, qib.counters).bytes) << "its data counters are stuck";
  const Port mlx5 = read("procfs").at(3);
  EXPECT_FALSE(mlx5.lid);
  EXPECT_EQ(mlx5.counters.at("port_xmit_data"), 2880761508848U);
}

TEST_F(RealTrees, ACounterThatReadsNotAvailableIsAbsentAndAllElseIsThere) {
  const auto ports = read("node_exporter");
  EXPECT_TRUE(ports.at(0).counters.empty());
  EXPECT_EQ(ports.at(0).firmware, "0.2");
  EXPECT_EQ(ports.at(1).counters.at("port_xmit_discards"), 5U);
}

class Tree : public testing::Test {
 protected:
  Tree() {
    EXPECT_NE(::mkdtemp(root.data()), nullptr);
    put("mlx5_0/ports/1/state", "4: ACTIVE");
    put("mlx5_0/ports/1/link_layer", "InfiniBand\n");
  }
  ~Tree() override { fs::remove_all(root); }

  void put(const std::string& name, std::string_view text) const {
    fs::create_directories((fs::path(root) / name).parent_path());
    replace_file(fs::path(root) / name, text);
  }
  Link link() const {
    Link result;
    update_link(result, {.required = true}, read_ports(root), {}, {});
    return result;
  }
  History history() const {
    History result;
    track_states(result, read_ports(root), {}, {}, {});
    return result;
  }

  std::string root = testing::TempDir() + "sysfs-XXXXXX";
};

TEST_F(Tree, AnEthernetDeviceWithMissingFilesIsShownButNotJudged) {
  put("irdma0/ports/1/link_layer", "Ethernet");
  EXPECT_EQ(read_ports(root).size(), 2U);
  EXPECT_TRUE(link().up);
  ASSERT_EQ(history().ports.size(), 1U);
  EXPECT_EQ(history().ports[0].port.device, "mlx5_0");
}

TEST_F(Tree, AnUnusedPortWhoseRateCannotBeReadDrainsNothing) {
  put("mlx5_0/ports/2/state", "1: DOWN");
  put("mlx5_0/ports/2/link_layer", "InfiniBand");
  put("mlx5_0/ports/2/rate/unreadable", "");
  EXPECT_FALSE(read_ports(root).at(1).gigabits());
  EXPECT_TRUE(link().up);
  EXPECT_FALSE(history().ports.at(1).used);
}

TEST_F(Tree, APortInInitPointsAtTheSubnetManager) {
  put("mlx5_0/ports/1/state", "2: INIT");
  EXPECT_EQ(link().fault, "mlx5_0/1 is INIT and waits for a subnet manager");
}

TEST_F(Tree, ACounterWhoseReadFailsIsSkippedLoggedOnceAndTriedEverMoreRarely) {
  const std::string broken = "mlx5_0/ports/1/counters/symbol_error";
  put(broken + "/unreadable", "");
  put("mlx5_0/ports/1/counters/link_downed", "2");
  Sampler sampler(root);
  const auto sample = [&] { return sampler.read(history()).at(0).port.counters; };
  testing::internal::CaptureStderr();
  for (int i = 0; i < 8; ++i) EXPECT_EQ(sample(), (Counters{{"link_downed", 2}}));
  EXPECT_EQ(split(trim(testing::internal::GetCapturedStderr()), '\n').size(), 1U);

  fs::remove_all(fs::path(root) / broken);
  put(broken, "7");
  int skipped = 0;
  while (!sample().contains("symbol_error") && skipped < 100) ++skipped;
  EXPECT_EQ(skipped, 16);
}

TEST_F(Tree, TheTemperatureIsUnknownWithoutASensor) {
  EXPECT_FALSE(read_celsius(root, "mlx5_0"));
  put("mlx5_0/device/hwmon/hwmon7/temp1_input", "81500\n");
  EXPECT_EQ(read_celsius(root, "mlx5_0"), 81.5);
}

}  // namespace
}  // namespace sharedio
