// Taking text apart, and making outside text safe to show.
#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sharedio {

using Names = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
// Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const Names& pieces, std::string_view separator);
bool contains(std::string_view text, std::string_view piece);
bool contains(const Names& names, std::string_view name);
template <std::integral Number>
bool contains(const std::vector<Number>& numbers, Number number) {
  return std::ranges::find(numbers, number) != numbers.end();
}

// One line that cannot steer a terminal: control characters and broken UTF-8 become \xNN. Text
// past `limit` bytes is cut at a whole character and ends in "...".
std::string printable(std::string_view text, std::size_t limit = std::string::npos);

// Up to `count` of them that are not blank, each printable. A progress bar that redraws itself with
// carriage returns is its last state.
Names last_lines(std::string_view output, std::size_t count);

// Text as one word of a Comment, and back: a space is "+", and any odd byte is "%" and two digits.
std::string escaped(std::string_view text);
std::string unescaped(std::string_view word);

// The same for the same text, in every build and on every node.
std::uint32_t stable_hash(std::string_view text);

// Up to 16 small letters, digits or underscores, as in an id.
bool is_tag(std::string_view text);

// The whole of `text` as a number.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

}  // namespace sharedio
