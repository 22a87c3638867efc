#include "common/core/hostlist.h"

#include <gmock/gmock.h>

#include "common/core/error.h"

namespace sharedio {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Hostlist, ExpandsInTheOrderWritten) {
  EXPECT_EQ(expand_hostlist("n[09-11],a,r[2,1]c[1-2]x"),
            (Names{"n09", "n10", "n11", "a", "r2c1x", "r2c2x", "r1c1x", "r1c2x"}));
  EXPECT_EQ(expand_hostlist("n[9 - 10, 4], m1,"), (Names{"n9", "n10", "n4", "m1"}));
}

TEST(Hostlist, NamesTheCauseOfABrokenList) {
  const std::pair<const char*, const char*> cases[] = {
      {"n[1-4", "never closed"},       {"n1-4]", "has no '['"}, {"n[4-1]", "backwards"},
      {"n[a-b]", "not a number"},      {"n[]", "not a number"}, {"n;reboot", "letters, digits"},
      {"-rf", "letters, digits"},      {",", "names no node"},  {"n[1-999999999999]", "limit"},
      {"a[1-1000]b[1-1000]", "limit"},
  };
  for (const auto& item : cases) {
    EXPECT_THAT([&] { expand_hostlist(item.first); },
                ThrowsMessage<InputError>(HasSubstr(item.second)))
        << item.first;
  }
}

TEST(Hostlist, CompressesWithoutChangingAName) {
  EXPECT_EQ(compress_hostlist({"n10", "n9", "n9", "login", "m001", "m003", "m002", "m", "x7"}),
            "login,m,m[001-003],n[9-10],x7");
  const Names mixed_widths{"n1", "n9", "n02", "n09", "n10", "n099", "n100"};
  EXPECT_EQ(expand_hostlist(compress_hostlist(mixed_widths)), mixed_widths);
}

TEST(Printable, KeepsTextAndEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("größe \x1b[2J\n\xc2\x9b\xff"), "größe \\x1b[2J\\x0a\\xc2\\x9b\\xff");
  EXPECT_EQ(printable("ööö", 3), "öö...");
}

}  // namespace
}  // namespace sharedio
