#include "common/core/claim.h"

#include <gtest/gtest.h>

#include "common/core/tray.h"

namespace sharedio {
namespace {

const Claim seal{ClaimKind::reboot, "7f3a", 1, ClaimStage::sealed, WallTime(1798349000s), "29f5"};
const Claim seals_end = moved(seal, ClaimStage::ended, WallTime(1798349009s));

TEST(Comment, HasTheStoredFormat) {
  EXPECT_EQ(format_comment({.site = "rack 12", .claims = {seal}}),
            "rack 12 [sio2 reboot:id=7f3a,n=1,sealed,at=1798349000,boot=29f5]");
}

TEST(Comment, GivesTheSitesTextBackByteForByte) {
  for (const char* site : {"", " ", "a ", "]", "[sio2 ", "[sio2 x]", "\xff\n[a] b"}) {
    EXPECT_EQ(parse_comment(site).site, site);
    const Comment comment = parse_comment(format_comment({.site = site, .claims = {seal}}));
    EXPECT_EQ(comment.claims, Claims{seal}) << site;
    EXPECT_EQ(format_comment({.site = comment.site}), site);
  }
}

TEST(Claim, AnEndFromBeforeItsSealDoesNotUndoIt) {
  const Claim waiting{.kind = ClaimKind::power, .id = "a", .n = 1, .stage = ClaimStage::waiting};
  const Claims sealed{moved(waiting, ClaimStage::sealed, seal.at)};
  const Claims ended{moved(waiting, ClaimStage::ended, seal.at + 1s)};
  EXPECT_EQ(merged(sealed, ended), sealed);
  EXPECT_EQ(merged(ended, sealed), sealed);
}

TEST(Comment, KeepsWhatAScriptHasAppended) {
  const Comment comment = parse_comment(format_comment({.site = "a", .claims = {seal}}) + ", b");
  EXPECT_EQ(comment.site, "a, b");
  EXPECT_EQ(comment.claims, Claims{seal});
}

TEST(Comment, TakesAClaimOfALaterReleaseForASeal) {
  const Claims claims = parse_comment("[sio2 shown flash:id=a1,n=4,verifying,step=2]").claims;
  ASSERT_EQ(claims.size(), 1);
  EXPECT_TRUE(claims[0].sealed());
  EXPECT_EQ(claims[0].kind, ClaimKind::unknown);
}

TEST(Comment, DropsTheOldestEndedClaimsButNeverASeal) {
  Claims claims{seal};
  for (int i = 10; i < 40; ++i) {
    claims = merged(claims, {{.id = std::to_string(i), .n = 2, .at = seal.at + i * 1s}});
  }
  const Claims kept = parse_comment(format_comment({.claims = claims})).claims;
  EXPECT_EQ(kept.size(), 9);
  EXPECT_TRUE(find_claim(kept, seal.id) && find_claim(kept, "39") && !find_claim(kept, "31"));
}

TEST(Claims, TheNewestCopyWinsInEitherOrder) {
  const Claim again = moved(seals_end, ClaimStage::sealed, seal.at);
  Claim ended_at_once = seals_end;
  ended_at_once.n = again.n;
  for (const auto& [older, newer] :
       {std::pair(seal, seals_end), std::pair(seals_end, again), std::pair(again, ended_at_once)}) {
    EXPECT_EQ(merged({older}, {newer}), Claims{newer});
    EXPECT_EQ(merged({newer}, {older}), Claims{newer});
  }
}

TEST(Claims, OneThatHasChangedSinceItWasReadIsNotDropped) {
  const Claim again = moved(seals_end, ClaimStage::sealed, seal.at);
  EXPECT_EQ(without({again}, {seals_end}), Claims{again});
  EXPECT_EQ(without({seals_end}, {seals_end}), Claims());
}

TEST(CarefulTray, TheFileThatSharesMoreWins) {
  const Tray pair{.host = "h", .clients = {"c"}};
  const Tray triple{.host = "h", .clients = {"c", "d"}};
  const Tray swapped{.host = "c", .clients = {"h"}};
  const struct {
    const char* story;
    Tray own;
    Tray theirs;
    Tray want;
  } scenarios[] = {
      {"ours lacks the tray", {.host = "h"}, pair, pair},
      {"theirs lacks it", pair, {.host = "c"}, pair},
      {"ours has a Y cable", {"h", {"c"}, Adapter::split}, pair, pair},
      {"ours lacks a client", pair, triple, triple},
      {"theirs has capitals", {.host = "h"}, {"H", {"c"}}, pair},
      {"neither host is safer", pair, swapped, pair},
      {"theirs is about others", {.host = "h"}, {"x", {"c"}}, {.host = "h"}},
  };
  for (const auto& [story, own, theirs, want] : scenarios) {
    EXPECT_EQ(careful_tray(own, "h", {{"c", theirs}}), want) << story;
  }
}

}  // namespace
}  // namespace sharedio
