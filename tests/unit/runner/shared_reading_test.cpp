#include "common/runner/shared_reading.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>

namespace sharedio {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Three trays. Job 7 spans the first two, and the third is in a partition with its own timeout.
struct SharedReading : testing::Test {
  SlurmView read(const SlurmQuery& query) {
    SlurmView view;
    for (const auto& name : query.nodes) {
      if (name != "gone") view.nodes.push_back({.name = name});
    }
    if (query.job_ids) {
      loaded_ids = *query.job_ids;
      view.jobs = {{.id = 7, .nodes = {"n1", "n3"}}, {.id = 9, .state = JobState::pending}};
    } else if (query.jobs) {
      ++downloads;
      if (table_fails) throw std::runtime_error("Slurm does not answer");
      view.jobs = {{.id = 7, .nodes = {"n1", "n3", "n4"}}, {.id = 8, .nodes = {"n3"}}};
    }
    if (query.settings) {
      view.settings = {.resume_timeout = contains(query.nodes, "n6") ? 900s : 60s,
                       .partitions = {{"main", "n[1-4]"}, {"slow", "n[5-6]"}, {"none", ""}}};
    }
    return view;
  }

  void ask(const std::map<std::string, SlurmQuery>& queries) {
    read_for_all(
        queries, [this](const SlurmQuery& query) { return read(query); }, results);
  }

  SlurmView view_of(const std::string& host) { return results.at(host).view.value_or(SlurmView{}); }

  std::vector<std::pair<JobId, Names>> jobs_of(const std::string& host) {
    std::vector<std::pair<JobId, Names>> jobs;
    const auto found = view_of(host).jobs;
    EXPECT_TRUE(found);
    for (const auto& job : found.value_or(std::vector<Job>())) jobs.emplace_back(job.id, job.nodes);
    return jobs;
  }

  std::atomic<int> downloads = 0;
  std::vector<JobId> loaded_ids;
  bool table_fails = false;
  std::map<std::string, Result> results;
};

TEST_F(SharedReading, EachGetsItsOwnNodesAndJobsFromOneDownload) {
  ask({{"n2", {.nodes = {"n2", "n1"}, .jobs = true}},
       {"n4", {.nodes = {"n4", "n3"}, .jobs = true}},
       {"n6", {.nodes = {"n6", "gone"}, .jobs = true}}});
  EXPECT_EQ(downloads, 1);
  EXPECT_THAT(jobs_of("n2"), ElementsAre(std::pair(7U, Names{"n1"})));
  EXPECT_THAT(jobs_of("n4"),
              ElementsAre(std::pair(7U, Names{"n4", "n3"}), std::pair(8U, Names{"n3"})));
  EXPECT_THAT(jobs_of("n6"), IsEmpty());
  EXPECT_THAT(view_of("n6").nodes, ElementsAre(testing::Field(&Node::name, "n6")));
}

TEST_F(SharedReading, EachGetsOnlyTheJobsThatItNamed) {
  using Ids = std::vector<JobId>;
  ask({{"n2", {.nodes = {"n2", "n1"}, .jobs = true, .job_ids = Ids{7}}},
       {"n4", {.nodes = {"n4", "n3"}, .jobs = true, .job_ids = Ids{9}}},
       {"n6", {.nodes = {"n6", "n5"}, .jobs = true, .job_ids = Ids{7}}}});
  EXPECT_EQ(downloads, 0);
  EXPECT_THAT(loaded_ids, ElementsAre(7, 9));
  EXPECT_THAT(jobs_of("n2"), ElementsAre(std::pair(7U, Names{"n1"})));
  EXPECT_THAT(jobs_of("n4"), ElementsAre(std::pair(9U, Names())));
  EXPECT_THAT(jobs_of("n6"), IsEmpty());
}

TEST_F(SharedReading, ATrayKeepsTheTimeoutOfItsOwnPartition) {
  ask({{"n2", {.nodes = {"n2", "n1"}, .settings = true}},
       {"n4", {.nodes = {"n4", "n3"}}},
       {"n6", {.nodes = {"n6", "n5"}, .settings = true}}});
  const SlurmSettings missing{.resume_timeout = 0s};
  EXPECT_EQ(view_of("n2").settings.value_or(missing).resume_timeout, 60s);
  EXPECT_EQ(view_of("n6").settings.value_or(missing).resume_timeout, 900s);
  EXPECT_FALSE(view_of("n4").settings);
  EXPECT_EQ(downloads, 0);
}

TEST_F(SharedReading, AFailedDownloadFailsOnlyThoseThatWantedJobs) {
  table_fails = true;
  results["n2"].refused = {"n1"};
  ask({{"n2", {.nodes = {"n2", "n1"}, .jobs = true}},
       {"n4", {.nodes = {"n4", "n3"}, .jobs = true}},
       {"n6", {.nodes = {"n6", "n5"}}}});
  for (const char* host : {"n2", "n4"}) {
    EXPECT_EQ(results.at(host).error, "Slurm does not answer");
    EXPECT_FALSE(results.at(host).view);
  }
  EXPECT_THAT(results.at("n2").refused, ElementsAre("n1"));
  EXPECT_EQ(view_of("n6").nodes.size(), 2);
}

}  // namespace
}  // namespace sharedio
