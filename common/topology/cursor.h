// Reads text from left to right. Blanks between its parts are optional, because a copy from a
// terminal or a mail widens them or loses them.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sharedio::topology {

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  std::string_view rest() {
    skip_blanks();
    return rest_;
  }

  // Moves past `word` if it comes next.
  bool take(std::string_view word) {
    skip_blanks();
    // Most tries fail at the first character, and a large dump makes millions.
    if (rest_.empty() || rest_.front() != word.front() || !rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  template <typename Number>
  bool take_number(Number& value, int base = 10) {
    skip_blanks();
    const auto [end, error] =
        std::from_chars(rest_.data(), rest_.data() + rest_.size(), value, base);
    if (error != std::errc{}) return false;
    rest_.remove_prefix(end - rest_.data());
    return true;
  }

  // Moves past the next `word`, and gives what came before it.
  std::optional<std::string_view> take_until(std::string_view word) {
    const auto at = rest_.find(word);
    if (at == std::string_view::npos) return std::nullopt;
    const auto before = rest_.substr(0, at);
    rest_.remove_prefix(at + word.size());
    return before;
  }

 private:
  void skip_blanks() {
    while (!rest_.empty()) {
      if (rest_.front() == ' ' || rest_.front() == '\t') {
        rest_.remove_prefix(1);
      } else if (rest_.front() == '\xc2' && rest_.starts_with(no_break_space)) {
        rest_.remove_prefix(no_break_space.size());
      } else {
        break;
      }
    }
  }

  static constexpr std::string_view no_break_space = "\xc2\xa0";
  std::string_view rest_;
};

// Calls `visit` with each line and its number. Lines end in LF, CR LF or CR.
template <typename Visit>
void for_each_text_line(std::string_view text, Visit visit) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  // A terminal's log also has CRs within a line, which an editor does not count.
  const char ending = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  const auto take = [](std::string_view& rest, char separator) {
    const auto piece = rest.substr(0, rest.find(separator));
    rest.remove_prefix(std::min(rest.size(), piece.size() + 1));
    return piece;
  };
  for (std::size_t number = 1; !text.empty(); ++number) {
    for (auto line = take(text, ending); !line.empty();) visit(take(line, '\r'), number);
  }
}

}  // namespace sharedio::topology
