#include "common/os/subprocess.h"

#include <gmock/gmock.h>

namespace sharedio {
namespace {

TEST(Subprocess, PassesInputAndWordsAsTheyAre) {
  EXPECT_EQ(run({"cat"}, 1min, "a\nb").output, "a\nb");
  EXPECT_EQ(run({"printf", "<%s>", "$(id); *", ""}, 1min).output, "<$(id); *><>");
}

TEST(Subprocess, AFailureCarriesTheLastLineOfItsErrors) {
  EXPECT_EQ(run({"sh", "-c", "echo one >&2; echo two >&2; exit 3"}, 1min).describe(),
            "exited with 3: two");
  EXPECT_EQ(run({"sh", "-c", "kill $$"}, 1min).describe(), "was ended by signal 15");
  EXPECT_EQ(run({"sleep", "999"}, 10ms).describe(), "did not finish in time");
  EXPECT_THROW(run({"/no/such/program"}, 1min), std::system_error);
}

}  // namespace
}  // namespace sharedio
