#include "common/core/syntax.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/core/error.h"

namespace sharedio {
namespace {

constexpr long long max_seconds = 7LL * 24 * 3600;

bool is_blank(char c) { return c == ' ' || c == '\t'; }

// '#' starts a comment unless it is quoted or follows a backslash.
std::string without_comment(std::string_view line) {
  std::string kept;
  bool quoted = false;
  for (const char c : line) {
    if (c == '"') quoted = !quoted;
    if (c == '#' && kept.ends_with('\\')) {
      kept.pop_back();
    } else if (c == '#' && !quoted) {
      break;
    }
    kept += c;
    // Text pasted from a web page has no-break spaces.
    if (kept.ends_with("\xc2\xa0")) kept.replace(kept.size() - 2, 2, " ");
  }
  return std::string(trim(kept));
}

// Whether `rest` starts with "Word=".
bool starts_pair(std::string_view rest) {
  const auto end = rest.find_first_of(" \t=");
  return end != std::string_view::npos && trim(rest.substr(end)).starts_with('=');
}

// A bare value ends at a blank, except inside brackets and around a comma.
std::size_t bare_value_length(std::string_view rest) {
  bool in_brackets = false;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] == '[' || rest[i] == ']') in_brackets = rest[i] == '[';
    if (!is_blank(rest[i])) continue;
    const auto after = trim(rest.substr(i));
    const bool goes_on = in_brackets || rest[i - 1] == ',' || after.starts_with(',');
    if (!goes_on || starts_pair(after)) return i;
    i = rest.size() - after.size() - 1;
  }
  return rest.size();
}

// People leave the quotes off a command, so a bare one takes the rest of its line. That of a step
// ends where the step's options begin.
std::size_t bare_length(const std::string& key, std::string_view rest) {
  if (key.ends_with("command")) return rest.size();
  if (key != "run" && key != "check" && key != "skipif") return bare_value_length(rest);
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (!is_blank(rest[i]) || !starts_pair(trim(rest.substr(i)))) continue;
    const std::string next = lower(trim(rest.substr(i, rest.find('=', i) - i)));
    if (next == "timeout" || next == "takes") return i;
  }
  return rest.size();
}

Pair take_pair(std::string_view& rest) {
  if (!starts_pair(rest) || rest.front() == '=') {
    throw InputError(fmt::format("expected Key=Value, found '{}'", printable(rest, 40)));
  }
  const auto equals = rest.find('=');
  Pair pair{.key = printable(trim(rest.substr(0, equals)), 40)};
  const bool spaced = rest.size() > equals + 1 && is_blank(rest[equals + 1]);
  rest = trim(rest.substr(equals + 1));
  std::size_t length = 0;
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    const auto close = rest.find(rest.front(), 1);
    if (close == std::string_view::npos) {
      throw InputError(fmt::format("the quote after {}= is never closed", pair.key));
    }
    pair.value = trim(rest.substr(1, close - 1));
    length = close + 1;
  } else if (!(spaced && starts_pair(rest))) {
    length = bare_length(lower(pair.key), rest);
    pair.value = rest.substr(0, length);
  }
  if (pair.value.empty()) throw InputError(fmt::format("{} has no value", pair.key));
  rest = trim(rest.substr(length));
  return pair;
}

Line parse_line(std::string_view rest) {
  if (rest.find('\0') != std::string_view::npos) {
    throw InputError("a NUL byte: save the file as UTF-8 text");
  }
  Line line;
  for (rest = trim(rest); !rest.empty();) line.push_back(take_pair(rest));
  return line;
}

}  // namespace

void Pair::reject(std::string_view wanted) const {
  throw InputError(fmt::format("{} must be {}, not '{}'", key, wanted, printable(value, 60)));
}

long long Pair::number(long long least, long long most) const {
  const auto result = parse_number<long long>(value);
  if (!result || *result < least || *result > most) {
    reject(fmt::format("a whole number from {} to {}", least, most));
  }
  return *result;
}

std::chrono::seconds Pair::seconds(long long least) const {
  return std::chrono::seconds(number(least, max_seconds));
}

bool Pair::yes_or_no() const { return choice<bool>({{"yes", true}, {"no", false}}); }

std::string Pair::absolute_path() const {
  if (!value.starts_with('/')) reject("an absolute path");
  return value;
}

Names Pair::command() const {
  Names words;
  char quote = 0;
  bool in_word = false;
  for (const char c : value) {
    const bool separates = quote == 0 && is_blank(c);
    if (!separates && !in_word) words.emplace_back();
    in_word = !separates;
    if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else if (in_word) {
      words.back() += c;
    }
  }
  if (quote != 0) reject("a command whose quotes are all closed");
  // Slurm starts the gate with no PATH.
  if (words.empty() || !words.front().starts_with('/')) {
    reject("a command that starts with an absolute path");
  }
  return words;
}

const Pair* find_pair(const Line& line, std::string_view key) {
  const auto found = std::ranges::find_if(line, [&](const Pair& pair) { return pair.is(key); });
  return found == line.end() ? nullptr : &*found;
}

void allow_only(const Line& line, const Names& keys) {
  for (const auto& pair : line) {
    if (std::ranges::none_of(keys, [&](const auto& key) { return pair.is(key); })) {
      throw InputError(fmt::format("unknown key '{}' on a {}= line, which takes {}", pair.key,
                                   keys.front(), join(keys, ", ")));
    }
    if (find_pair(line, pair.key) != &pair) throw InputError(pair.key + " is given twice");
  }
}

void for_each_line(std::string_view text, const std::string& file,
                   const std::function<void(const Line&, int)>& visit,
                   const std::function<void(const std::string&)>& include) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  int number = 0;
  const auto take_line = [&] {
    const auto end = std::min(text.find_first_of("\r\n"), text.size());
    const auto line = text.substr(0, end);
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
    ++number;
    return without_comment(line);
  };
  while (!text.empty()) {
    std::string line = take_line();
    const int first = number;
    while (line.ends_with('\\')) {
      line.back() = ' ';
      line += take_line();
    }
    try {
      const std::string_view word = std::string_view(line).substr(0, line.find_first_of(" \t"));
      if (include && lower(word) == "include") {
        include(std::string(trim(std::string_view(line).substr(word.size()))));
      } else if (const auto pairs = parse_line(line); !pairs.empty()) {
        visit(pairs, first);
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", file, first, error.what()));
    }
  }
}

}  // namespace sharedio
