#include "common/core/occupancy.h"

#include <gmock/gmock.h>

namespace sharedio {
namespace {

TEST(Occupancy, EmptyNeedsProof) {
  using enum JobState;
  using Jobs = std::vector<Job>;
  const Node idle{.name = "c"};
  const Node allocated{.name = "c", .allocated = true};
  const Node host{.name = "h"};
  const Node booting{.name = "h", .allocated = true, .powering_up = true};
  const struct {
    const char* story;
    SlurmView view;
    const char* obstacle;
  } scenarios[] = {
      {"nothing runs", {{host, idle}, Jobs{}}, ""},
      {"silence is not consent", {{host, idle}}, "c's jobs cannot be read"},
      {"nor is a name that Slurm lacks", {{host}, Jobs{}}, "c is not a node in Slurm"},
      {"a suspended job shows only in the list",
       {{host, idle}, Jobs{{1, "u", suspended, {"c"}}}},
       "c is busy (job 1)"},
      {"an allocation shows only on the node", {{host, allocated}, Jobs{}}, "c is busy"},
      {"Slurm itself waits for the host's jobs",
       {{host, idle}, Jobs{{1, "u", running, {"h"}}}},
       ""},
      {"a job does not wait for itself",
       {{booting, allocated}, Jobs{{1, "u", configuring, {"c", "h"}}}},
       ""},
      {"another that is configuring counts",
       {{booting, allocated}, Jobs{{2, "u", configuring, {"c"}}}},
       "c is busy (job 2)"},
      {"a job without a limit is named first",
       {{host, allocated}, Jobs{{1, "u", running, {"c"}}, {2, "u", running, {"c"}, WallTime(9s)}}},
       "c is busy (job 1)"},
  };
  for (const auto& [story, view, obstacle] : scenarios) {
    const Occupancy found = occupancy({.host = "h", .clients = {"c"}}, view);
    EXPECT_EQ(found.obstacle, obstacle) << story;
    EXPECT_EQ(found.empty, found.obstacle.empty()) << story;
  }
}

}  // namespace
}  // namespace sharedio
