// Any Comment is safe to read, and a site's text comes back unchanged from beside our claims.
#include "common/core/claim.h"
#include "tests/fuzz/fuzz.h"

void sharedio::fuzz(std::string_view input) {
  const Comment found = parse_comment(input);
  require(!found.claims.empty() || found.site == input);
  const Claim seal{.id = "zzzzzzzzzzzzzzzz", .n = INT32_MAX, .stage = ClaimStage::sealed};
  const Comment again = parse_comment(format_comment({found.site, found.hold, merged(found.claims, {seal})}));
  require(again.site == found.site && find_claim(again.claims, seal.id) != nullptr);
  for (const auto& claim : found.claims) require(parse_claim(format_claim(claim)) == claim);
}
