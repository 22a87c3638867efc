#include "common/watch/problems.h"

#include <gtest/gtest.h>

#include "common/config/config.h"
#include "common/watch/keepsake.h"
#include "tests/unit/health/story.h"

namespace sharedio {
namespace {

TEST(Problems, OneRoundIsNoNewsAndManyTraysAreOnePiece) {
  const std::vector<Problem> found{{.code = "daemon-down", .nodes = {"n1"}},
                                   {.code = "daemon-down", .nodes = {"n3"}}};
  Problems problems = updated({}, found, WallTime(1s));
  EXPECT_TRUE(news_in(problems).empty());
  problems = updated(problems, found, WallTime(2s));
  const auto news = news_in(problems);
  ASSERT_EQ(news.size(), 1);
  EXPECT_EQ(news[0].first.nodes, (Names{"n1", "n3"}));
  for (const auto& key : news[0].second) problems.at(key).notified = true;
  EXPECT_TRUE(news_in(updated(problems, found, WallTime(3s))).empty());
  problems = updated(updated(updated(problems, {}, WallTime(4s)), found, WallTime(5s)), found,
                     WallTime(6s));
  EXPECT_EQ(news_in(problems).size(), 1) << "one that was over is news again";
}

TEST(Problems, AnOldWordOfANodeRaisesNone) {
  const Config config = parse_config("Trays=n[1-2]", "test");
  const SlurmView view{
      .nodes = {{.name = "n1", .allocated = true}, {.name = "n2", .powered_down = true}},
      .settings = SlurmSettings()};
  const Site site{.keys = {{"rebootprogram", "/sharedio-reboot"}, {"prologflags", "Alloc"}},
                  .spank = InstalledPlugin(),
                  .spank_required = true};
  const Briefs briefs{{"n1", {.tray = config.trays[0]}}, {"n2", {.tray = {.host = "n2"}}}};
  const std::vector<Job> jobs{{.id = 1, .nodes = {"n1"}, .start = WallTime(100s)}};
  const auto codes = [&](const std::map<std::string, Silence>& silent,
                         const std::set<std::string>& fresh) {
    Names found;
    for (const auto& problem : find_problems(
             {config, view, site, briefs, silent, fresh, jobs, WallTime(200s), WallTime(200s)}, {}))
      found.push_back(problem.code);
    return found;
  };
  EXPECT_EQ(codes({}, {"n1", "n2"}), (Names{"files-differ", "launch-unchecked"}));
  EXPECT_EQ(codes({{"n2", {}}}, {}), Names());
}

TEST(Problems, ANodesTextStaysTextInAMetric) {
  const Problems problems{
      {"", {.code = "a\"}\n", .nodes = {"n1"}, .unprotects = true, .confirmed = true}}};
  const std::string page = fleet_metrics(parse_config("Trays=n[1-4]", "test"), {}, {}, problems);
  EXPECT_TRUE(contains(page, R"(sharedio_problem{code="a\"}\\x0a",nodes="n1"} 1)")) << page;
  EXPECT_TRUE(contains(page, "{tray=\"n2\"} 0\nsharedio_protected{tray=\"n4\"} 1\n")) << page;
}

TEST(Keepsake, AnUnfitLinkMustBeQuietInThisBootUnlessItWasRepaired) {
  const Recall unfit{.keepsake = {.fault = "link flaps", .drains = true}};
  Story story;
  carry_over(story.history, unfit, story.now());
  story.pass(story.settings.quiet_time - 1s);
  EXPECT_TRUE(story.history.drains());
  story.pass(1s);
  carry_over(story.history, unfit, story.now());
  EXPECT_EQ(story.history.fault, "") << "a restart of the daemon brings nothing back";

  Story repaired_while_off;
  carry_over(repaired_while_off.history, {.keepsake = unfit.keepsake, .repaired = story.now()},
             story.now());
  EXPECT_EQ(repaired_while_off.history.fault, "");

  Story repaired_since;
  note_repair(repaired_since.history, story.now());
  carry_over(repaired_since.history, unfit, story.now());
  EXPECT_EQ(repaired_since.history.fault, "");
}

}  // namespace
}  // namespace sharedio
