#include "common/cli/output.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/ipc/json.h"

namespace sharedio {

void print_table(const std::vector<Names>& rows) {
  std::vector<Names> cells;
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    Names& shown = cells.emplace_back();
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      shown.push_back(row[i].empty() ? "-" : printable(row[i]));
      widths[i] = std::max(widths[i], shown.back().size());
    }
  }
  for (auto& row : cells) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) row[i].resize(widths[i], ' ');
    fmt::print("{}\n", join(row, "  "));
  }
}

void print_json(const Json& value) {
  fmt::print("{}\n", json_text(value));
  std::fflush(stdout);
}

}  // namespace sharedio
