// Any Comment is safe to read, and a site's text comes back unchanged from beside our claims.
#include "common/core/hold.h"
#include "tests/fuzz/fuzz.h"

void sharedio::fuzz(std::string_view input) {
  const Comment found = parse_comment(input);
  const bool has_ours = !found.claims.empty() || !found.hold.empty() || !found.ports.empty();
  require(has_ours || found.site == input);
  const Claim seal{.id = "zzzzzzzzzzzzzzzz", .n = INT32_MAX, .stage = ClaimStage::sealed};
  const Comment again =
      parse_comment(format_comment({found.site, found.hold, merged(found.claims, {seal})}));
  require(again.site == found.site && find_claim(again.claims, seal.id) != nullptr);
  require(again.hold == found.hold && unescaped(escaped(input)) == input);
  // A record that is read from a hold is written as one word, and reads the same.
  Node node{.hold = found.hold};
  if (const auto record = lifted_record(node)) {
    node.hold = parse_comment(format_comment({.hold = format_hold(node, *record)})).hold;
    require(lifted_record(node).value().earlier == record->earlier);
  }
  for (const auto& claim : found.claims) require(parse_claim(format_claim(claim)) == claim);
}
