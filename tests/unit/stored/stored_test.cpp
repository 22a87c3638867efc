// Each folder here holds files as a release left them at a site. They are never edited.
#include <gtest/gtest.h>

#include "common/config/config.h"
#include "common/controller/roll_store.h"
#include "common/fabric/history_json.h"
#include "common/ipc/socket.h"
#include "common/os/file.h"
#include "common/runner/cache.h"
#include "daemon/sharedioctld/store.h"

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

// From the test cluster: a reboot that waited for a job, a guard, and a client whose link flapped.
TEST(StoredDatabase, OfSchema1OpensWhole) {
  const std::string copy = testing::TempDir() + std::to_string(::getpid()) + "database";
  std::filesystem::copy(RELEASES "/schema-1", copy);
  Store store(copy);
  const auto expect_whole = [&]<typename Row>(Table table, const char* node, Row) {
    std::vector<Row> rows;
    for (const auto& body : store.rows(table, node, {}, max_reply_size).rows) {
      const Json stored = parse_json_object(body);
      for (const auto& change : Json::diff(stored, rows.emplace_back(stored.get<Row>())))
        EXPECT_EQ(change.at("op"), "add") << change;
    }
    return rows;
  };
  const auto entries = expect_whole(Table::entries, "n002", Entry());
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].waited_for, (std::vector<LoggedJob>{{1, "nobody"}}));
  EXPECT_EQ(entries[1].action, "guard");
  EXPECT_EQ(std::ranges::count_if(expect_whole(Table::events, "n001", Event()),
                                  &Event::is_unplanned_drop),
            2);
  const Recall recall = store.recall("n001", {});
  EXPECT_TRUE(contains(recall.keepsake.fault, "link flaps") && recall.keepsake.drains);
  EXPECT_EQ(recall.drops.size(), 2);
  EXPECT_TRUE(store.problems().at("link n002,n001").notified);
  std::filesystem::remove_all(copy);
}

// From the test cluster: one tray is done, one has failed in its task, and one was skipped.
TEST(StoredRoll, OfVersion1OpensWhole) {
  Settings settings;
  settings.controller.state_directory = RELEASES "/rolls-1";
  const RollStore stored(settings, "fw");
  const std::string copy = testing::TempDir() + std::to_string(::getpid()) + "rolls";
  settings.controller.state_directory = copy;
  RollStore again(settings, "fw");
  ASSERT_TRUE(again.take());
  again.put(stored.spec());
  again.put(stored.order());
  RollState state = stored.state();
  again.put(stored.trays(), state);
  for (const std::string file : {"spec", "order", "state", "trays"}) {
    const std::string path = "/rolls/fw/" + file + ".json";
    for (const auto& change : Json::diff(json_in(RELEASES "/rolls-1" + path), json_in(copy + path)))
      EXPECT_EQ(change.at("op"), "add") << file << ": " << change;
  }
  EXPECT_EQ(stored.report(false).at("counts"), Json({{"done", 1}, {"failed", 1}, {"skipped", 1}}));
  std::filesystem::remove_all(copy);
}

}  // namespace
}  // namespace sharedio
