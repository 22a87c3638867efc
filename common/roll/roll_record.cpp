#include "common/roll/roll_record.h"

#include <fmt/core.h>

namespace sharedio {
namespace {
constexpr std::string_view rate_start = " (was ";
}

std::optional<Record> roll_record_of(const Node& node) {
  for (auto layer = record_of(node); layer; layer = parse_record(layer->earlier.reason)) {
    if (layer->cause != Cause::roll) continue;
    layer->earlier.reason = without_reboot_marks(layer->earlier.reason);
    return layer;
  }
  return std::nullopt;
}

std::string text_with_rate(const std::string& start, double gigabits, const std::string& rest) {
  if (gigabits <= 0) return fmt::format("{} {}", start, rest);
  return fmt::format("{}{}{:g} Gb/s) {}", start, rate_start, gigabits, rest);
}

double earlier_rate(const Record& record) {
  const std::string_view text = record.text;
  // 0.1.0 wrote no headline before the node.
  auto space = text.find(' ');
  if (text.substr(0, space).ends_with(':') && space != text.npos) space = text.find(' ', space + 1);
  auto rest = text.substr(std::min(space, text.size()));
  if (!rest.starts_with(rate_start)) return 0;
  rest.remove_prefix(rate_start.size());
  return parse_number<double>(rest.substr(0, rest.find(' '))).value_or(0);
}

std::string without_slurms_marks(std::string text) {
  for (const std::string_view mark : {"reboot issued", "reboot complete", "reboot timed out"}) {
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark)) {
      text[at + mark.find(' ')] = '-';
    }
  }
  return text;
}

}  // namespace sharedio
