// Each folder here holds files as a release left them at a site. They are never edited.
#include <gtest/gtest.h>

#include "common/config/config.h"
#include "common/fabric/history_json.h"
#include "common/ipc/json.h"
#include "common/os/file.h"
#include "common/runner/cache.h"

namespace sharedio {
namespace {

Json json_in(const std::string& path) { return parse_json_object(read_file(path, 1 << 20)); }

class Stored : public testing::TestWithParam<const char*> {
 protected:
  static std::string path_of(const std::string& file) {
    return std::string(RELEASES "/") + GetParam() + "/" + file;
  }

  // Saving what was loaded may add members, and must change or drop none.
  static void expect_whole(const std::string& file, auto load, auto save) {
    const Json stored = json_in(path_of(file));
    const std::string copy = testing::TempDir() + std::to_string(::getpid()) + file;
    save(copy, load(path_of(file), stored.at("boot")));
    for (const auto& change : Json::diff(stored, json_in(copy))) {
      EXPECT_EQ(change.at("op"), "add") << file << ": " << change;
    }
    std::filesystem::remove(copy);
  }
};

TEST_P(Stored, AWaitingRequestOpensWhole) {
  expect_whole("host-state.json", load_memory, save_memory);
  expect_whole("client-state.json", load_memory, save_memory);
}

TEST_P(Stored, TheHistoryOpensWhole) { expect_whole("history.json", load_history, save_history); }

TEST_P(Stored, EveryKeyOfTheConfigurationIsStillRead) {
  const Config config = load_config(path_of("sharedio.conf"));
  EXPECT_EQ(config.trays.size(), 32 + 16 + 12 + 1 + 6);
  EXPECT_EQ(config.for_node("sd01").tray.policy, ClientPolicy::power_off);
  EXPECT_EQ(config.for_node("gpu16").ports, (Names{"mlx5_0/1", "mlx5_1/1"}));
  EXPECT_EQ(config.settings.key_file, "/etc/slurm/slurm.key");
}

INSTANTIATE_TEST_SUITE_P(Release, Stored, testing::Values("0.1.0"));

}  // namespace
}  // namespace sharedio
