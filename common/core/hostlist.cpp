#include "common/core/hostlist.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "common/core/error.h"

namespace sharedio {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t max_digits = 18;

[[noreturn]] void reject(std::string_view item, std::string_view cause) {
  throw InputError(fmt::format("broken host list '{}': {}", printable(item, 60), cause));
}

[[noreturn]] void reject_size() {
  throw InputError(fmt::format("more than {} nodes, which is the limit", max_nodes));
}

// "01-03,7" gives 01, 02, 03 and 7.
Names expand_ranges(std::string_view item, std::string_view ranges, std::size_t limit) {
  Names numbers;
  for (const auto range : split(ranges, ',')) {
    const auto dash = range.find('-');
    const auto first = trim(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : trim(range.substr(dash + 1));
    const auto low = parse_number<std::uint64_t>(first);
    const auto high = parse_number<std::uint64_t>(last);
    if (!low || !high || std::max(first.size(), last.size()) > max_digits) {
      reject(item, fmt::format("'{}' is not a number or a range", printable(range, 30)));
    }
    if (*low > *high) reject(item, fmt::format("the range {}-{} runs backwards", first, last));
    if (*high - *low >= limit - numbers.size()) reject_size();
    for (auto n = *low; n <= *high; ++n) numbers.push_back(fmt::format("{:0{}}", n, first.size()));
  }
  return numbers;
}

Names expand_item(std::string_view item, std::size_t limit) {
  if (limit == 0) reject_size();
  Names names{""};
  for (auto rest = item; !rest.empty();) {
    Names endings;
    if (rest.front() == '[') {
      const auto close = rest.find(']');
      if (close == std::string_view::npos) reject(item, "'[' is never closed");
      endings = expand_ranges(item, rest.substr(1, close - 1), limit / names.size());
      rest.remove_prefix(close + 1);
    } else {
      endings.emplace_back(rest.substr(0, rest.find('[')));
      if (contains(endings.front(), "]")) reject(item, "']' has no '['");
      rest.remove_prefix(endings.front().size());
    }
    if (names.back().size() + endings.back().size() > max_node_name_length) {
      reject(item, fmt::format("a name is longer than {} characters", max_node_name_length));
    }
    Names longer;
    for (const auto& name : names) {
      for (const auto& ending : endings) longer.push_back(name + ending);
    }
    names = std::move(longer);
  }
  if (!is_node_name(names.front())) {
    reject(item, "a name takes letters, digits, '-', '_' and '.', and starts with neither - nor .");
  }
  return names;
}

// A name as its stem and the number that ends it.
struct Numbered {
  std::string_view stem;
  std::string_view number;

  explicit Numbered(std::string_view name) {
    auto cut = name.find_last_not_of(digits) + 1;
    if (name.size() - cut > max_digits) cut = name.size();
    stem = name.substr(0, cut);
    number = name.substr(cut);
  }
  auto order() const { return std::tuple(stem, number.size(), number); }
};

// Whether `next` continues a range that starts with `first` and has reached `last`.
bool continues(std::string_view first, std::string_view last, std::string_view next) {
  return next ==
         fmt::format("{:0{}}", parse_number<std::uint64_t>(last).value_or(0) + 1, first.size());
}

}  // namespace

bool is_node_name(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '.';
  };
  return !name.empty() && name.size() <= max_node_name_length && name.front() != '-' &&
         name.front() != '.' && std::all_of(name.begin(), name.end(), allowed);
}

Names expand_hostlist(std::string_view list, std::size_t limit) {
  Names names;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    if (i < list.size() && (list[i] == '[' || list[i] == ']')) in_brackets = list[i] == '[';
    if (i < list.size() && (list[i] != ',' || in_brackets)) continue;
    if (const auto item = trim(list.substr(start, i - start)); !item.empty()) {
      for (auto& name : expand_item(item, limit - names.size())) names.push_back(std::move(name));
    }
    start = i + 1;
  }
  if (names.empty()) reject(list, "it names no node");
  return names;
}

bool node_name_less(std::string_view a, std::string_view b) {
  return Numbered(a).order() < Numbered(b).order();
}

std::string compress_hostlist(Names names) {
  std::vector<Numbered> sorted(names.begin(), names.end());
  std::ranges::sort(sorted, {}, &Numbered::order);
  const auto same = [](const Numbered& a, const Numbered& b) { return a.order() == b.order(); };
  sorted.erase(std::unique(sorted.begin(), sorted.end(), same), sorted.end());

  Names items;
  for (auto next = sorted.begin(); next != sorted.end();) {
    const auto first = next++;
    while (next != sorted.end() && next->stem == first->stem && !first->number.empty()) ++next;
    if (next - first == 1) {
      items.push_back(fmt::format("{}{}", first->stem, first->number));
      continue;
    }
    Names ranges;
    for (auto low = first; low != next;) {
      auto high = low;
      while (high + 1 != next && continues(low->number, high->number, (high + 1)->number)) ++high;
      ranges.push_back(low == high ? std::string(low->number)
                                   : fmt::format("{}-{}", low->number, high->number));
      low = high + 1;
    }
    items.push_back(fmt::format("{}[{}]", first->stem, join(ranges, ",")));
  }
  return join(items, ",");
}

}  // namespace sharedio
