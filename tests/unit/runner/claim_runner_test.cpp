#include "common/runner/claim_runner.h"

#include <gtest/gtest.h>

#include "common/config/config.h"

namespace sharedio {
namespace {

// A command that gives up ends what it owns, and must not unseal the tray under another.
TEST(ClaimRunner, OwnsNoClaimOfAnotherCommandWithTheSameWords) {
  const Config config = parse_config("Trays=n[1-2]", "f");
  const std::string text = "awaits power-off, by root";
  const ClaimRunner first(config, {"n1", "n2"}, ClaimKind::power, text, false);
  const ClaimRunner second(config, {"n1", "n2"}, ClaimKind::power, text, false);
  EXPECT_TRUE(first.owns(first.claim()));
  EXPECT_FALSE(first.owns(second.claim()));
  EXPECT_TRUE(first.owns({.text = "power: n1 " + text})) << "as a daemon of 0.1.0 puts it back";
}

}  // namespace
}  // namespace sharedio
