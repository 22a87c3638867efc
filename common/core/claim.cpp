#include "common/core/claim.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace sharedio {
namespace {

constexpr std::string_view bracket_start = "[sio2 ";
constexpr std::array claim_kind_names{"reboot", "guard", "service", "power", "roll", "unknown"};
constexpr std::array stage_words{"sealed", "waiting", "failed", "ended"};
// Only a host's daemon removes ended claims, and a tray may run without one.
constexpr std::ptrdiff_t max_ended_claims = 8;

double read_rate(std::string_view text) {
  const double rate = parse_number<double>(text).value_or(0);
  return rate > 0 && rate < 1e9 ? rate : 0;
}

// If an admin ends a claim just as its owner renews it, the end stands.
auto age_of(const Claim& claim) { return std::tie(claim.n, claim.stage, claim.at); }

}  // namespace

bool is_newer(const Claim& claim, const Claim& copy) { return age_of(claim) > age_of(copy); }

double Claim::rate_of(std::string_view node) const {
  const auto place = static_cast<std::size_t>(std::ranges::find(nodes, node) - nodes.begin());
  return place < std::min(nodes.size(), rates.size()) ? rates[place] : 0;
}

const char* name_of(ClaimKind kind) { return claim_kind_names.at(static_cast<std::size_t>(kind)); }

Claim moved(Claim claim, ClaimStage stage, WallTime now) {
  // Somebody who has read the claim as waiting may end it late. That must not undo a seal, since
  // its owner may be about to act.
  claim.n += claim.stage == ClaimStage::waiting && stage == ClaimStage::sealed ? 2 : 1;
  claim.stage = stage;
  claim.at = now;
  if (stage == ClaimStage::failed || stage == ClaimStage::ended) claim.until = {};
  if (stage != ClaimStage::ended) return claim;
  claim.text.clear();
  claim.task.clear();
  claim.boots.clear();
  claim.busy = false;
  return claim;
}

const Claim* find_claim(const Claims& claims, std::string_view id) {
  const auto found = std::ranges::find(claims, id, &Claim::id);
  return found == claims.end() ? nullptr : &*found;
}

bool is_ended(const Claims& claims, std::string_view id) {
  const Claim* claim = find_claim(claims, id);
  return claim != nullptr && !claim->live();
}

const Claim* seal_on(const Claims& claims, std::string_view node) {
  const auto found = std::ranges::find_if(
      claims, [&](const Claim& claim) { return claim.sealed() && claim.covers(node); });
  return found == claims.end() ? nullptr : &*found;
}

bool is_in_repair(const Claims& claims, std::string_view node) {
  return std::ranges::any_of(claims, [&](const Claim& claim) {
    return claim.kind == ClaimKind::service && claim.holds(node);
  });
}

bool is_left_off(const Claims& claims, std::string_view node) {
  return std::ranges::any_of(claims, [&](const Claim& claim) {
    return claim.left && claim.sealed() && claim.covers(node);
  });
}

Claims merged(Claims claims, const Claims& more) {
  for (const auto& claim : more) {
    const auto place = std::ranges::lower_bound(claims, claim.id, {}, &Claim::id);
    if (place == claims.end() || place->id != claim.id) {
      claims.insert(place, claim);
    } else if (is_newer(claim, *place)) {
      *place = claim;
    }
  }
  return claims;
}

Claims without(Claims claims, const Claims& spent) {
  std::erase_if(claims, [&](const Claim& claim) {
    const Claim* last = find_claim(spent, claim.id);
    return last != nullptr && last->n >= claim.n;
  });
  return claims;
}

Claims without_lapsed(Claims claims, WallTime now) {
  std::erase_if(claims, [&](const Claim& claim) { return has_lapsed(claim.until, now); });
  return claims;
}

std::string format_claim(const Claim& claim) {
  std::string word = fmt::format("{}:id={},n={},{},at={}", name_of(claim.kind), claim.id, claim.n,
                                 stage_words.at(static_cast<std::size_t>(claim.stage)),
                                 claim.at.time_since_epoch().count());
  if (!claim.boot.empty()) word += ",boot=" + claim.boot;
  if (claim.local) word += ",local";
  if (claim.left) word += ",left";
  if (claim.off != 0) word += fmt::format(",off={}", claim.off);
  if (claim.until != WallTime{})
    word += fmt::format(",until={}", claim.until.time_since_epoch().count());
  for (const auto& node : claim.nodes) word += ",node=" + escaped(node);
  for (const double rate : claim.rates) word += fmt::format(",rate={}", rate);
  if (!claim.roll.empty()) word += ",roll=" + claim.roll;
  if (claim.step != 0) word += fmt::format(",step={}", claim.step);
  if (claim.busy) word += ",busy";
  if (!claim.task.empty()) word += ",task=" + escaped(claim.task);
  for (const auto& boot : claim.boots) word += ",in=" + escaped(boot);
  if (claim.limit != 0s) word += fmt::format(",limit={}", claim.limit.count());
  if (!claim.text.empty()) word += ",text=" + escaped(claim.text);
  return word;
}

// Fields that this release does not know are skipped. A stage that it does not know is sealed.
std::optional<Claim> parse_claim(std::string_view word) {
  const auto colon = word.find(':');
  if (colon == std::string_view::npos || !is_tag(word.substr(0, colon))) return std::nullopt;
  const auto* kind =
      std::find(claim_kind_names.begin(), claim_kind_names.end() - 1, word.substr(0, colon));
  Claim claim{.kind = static_cast<ClaimKind>(kind - claim_kind_names.begin()),
              .stage = ClaimStage::sealed};
  for (const auto field : split(word.substr(colon + 1), ',')) {
    const auto key = field.substr(0, field.find('='));
    const auto value = field.substr(std::min(key.size() + 1, field.size()));
    const auto number = parse_number<std::uint32_t>(value).value_or(0);
    if (key == "id" && is_tag(value)) claim.id = value;
    if (key == "boot" && is_tag(value)) claim.boot = value;
    if (key == "n") claim.n = std::min<std::uint32_t>(number, INT32_MAX);  // Room to count on.
    if (key == "at") claim.at = WallTime(std::chrono::seconds(number));
    if (key == "until") claim.until = WallTime(std::chrono::seconds(number));
    if (key == "local") claim.local = true;
    if (key == "left") claim.left = true;
    if (key == "off") claim.off = number;
    if (key == "waiting") claim.stage = ClaimStage::waiting;
    if (key == "node") claim.nodes.push_back(unescaped(value));
    if (key == "rate") claim.rates.push_back(read_rate(value));
    if (key == "text") claim.text = unescaped(value);
    if (key == "roll" && is_tag(value)) claim.roll = value;
    if (key == "step") claim.step = number;
    if (key == "busy") claim.busy = true;
    if (key == "task") claim.task = unescaped(value);
    if (key == "in") claim.boots.push_back(unescaped(value));
    if (key == "limit") claim.limit = std::chrono::seconds(number);
    if (key == "failed") claim.stage = ClaimStage::failed;
    if (key == "ended") claim.stage = ClaimStage::ended;
  }
  return claim.id.empty() ? std::nullopt : std::optional(claim);
}

std::string format_comment(const Comment& comment) {
  Names words;
  if (!comment.hold.empty()) words.push_back(comment.hold);
  if (!comment.ports.empty()) words.push_back(comment.ports);
  for (const auto& claim : comment.claims) {
    const auto newer = std::ranges::count_if(comment.claims, [&](const Claim& other) {
      return !other.live() && std::tie(other.at, other.id) > std::tie(claim.at, claim.id);
    });
    if (claim.live() || newer < max_ended_claims) words.push_back(format_claim(claim));
  }
  if (words.empty()) return comment.site;
  return fmt::format("{}{}{}{}]", comment.site, comment.site.empty() ? "" : " ", bracket_start,
                     join(words, " "));
}

Comment parse_comment(std::string_view text) {
  const auto start = text.rfind(bracket_start);
  const auto end = text.find(']', start);
  if (end == std::string_view::npos) return {.site = std::string(text)};
  const auto first = start + bracket_start.size();
  Comment comment;
  for (const auto word : split(text.substr(first, end - first), ' ')) {
    const bool is_hold = word.starts_with("shown:") || word.starts_with("lifted:");
    if (word == boot_note || (is_hold && !contains(word, "["))) {
      comment.hold = word;
    } else if (word.starts_with("ports:") && !contains(word, "[")) {
      comment.ports = word;
    } else if (const auto claim = parse_claim(word)) {
      comment.claims = merged(comment.claims, {*claim});
    }
  }
  if (comment.claims.empty() && comment.hold.empty() && comment.ports.empty())
    return {.site = std::string(text)};
  auto before = text.substr(0, start);
  if (before.ends_with(' ')) before.remove_suffix(1);
  // A site's script may have appended to the Comment.
  comment.site = fmt::format("{}{}", before, text.substr(end + 1));
  return comment;
}

}  // namespace sharedio
