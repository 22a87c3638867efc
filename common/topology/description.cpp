#include "common/topology/description.h"

#include <algorithm>
#include <array>

#include "common/core/hostlist.h"

namespace sharedio::topology {
namespace {

constexpr std::size_t max_switch_name_length = max_node_name_length - 17;
constexpr std::string_view digits = "0123456789";

bool is_numbered(std::string_view word, std::string_view stem, std::size_t least_digits) {
  return word.starts_with(stem) && word.size() >= stem.size() + least_digits &&
         word.find_first_not_of(digits, stem.size()) == std::string_view::npos;
}

bool is_firmware_text(std::string_view description) {
  return contains(description, "Mellanox Technologies");
}

// Whether the first word of a description is something other than a host's name.
bool names_no_host(std::string_view word) {
  static constexpr std::array<std::string_view, 9> placeholders{
      "localhost", "(none)", "@", "Mellanox", "NVIDIA", "QLogic", "Voltaire", "Intel", "Cornelis"};
  static constexpr std::array<std::string_view, 6> labels{"HCA-",  "mlx4_", "mlx5_",
                                                          "hfi1_", "qib",   "mthca"};
  return word.empty() || word.starts_with("ConnectX") || is_numbered(word, "MT", 4) ||
         std::ranges::count(placeholders, word.substr(0, word.find('.'))) > 0 ||
         std::ranges::any_of(labels, [&](auto stem) { return is_numbered(word, stem, 1); });
}

// "MF0;ib5:SX6036/U1" gives "ib5", and a director's "MF0;core:CS7500/L01/U2" gives "core/L01/U2".
std::string without_model(std::string_view description) {
  const auto semicolon = description.find(';');
  const auto colon = description.rfind(':');
  if (!description.starts_with("MF") || colon == std::string_view::npos || semicolon > colon) {
    return std::string(description);
  }
  std::string name(description.substr(semicolon + 1, colon - semicolon - 1));
  const auto slot = description.substr(std::min(description.find('/', colon), description.size()));
  if (slot != "/U1") name += slot;
  return name;
}

}  // namespace

Description read_description(std::string_view adapter) {
  if (contains(adapter, "Aggregation Node")) return {.kind = Description::Kind::aggregation_node};
  if (is_firmware_text(adapter)) return {};
  const auto host = adapter.substr(0, adapter.find_first_of(" \t"));
  return {.kind = names_no_host(host) ? Description::Kind::unnamed : Description::Kind::host,
          .host = host,
          .label = trim(adapter.substr(host.size()))};
}

bool describes_virtual_switch(std::string_view description) {
  const std::string text = lower(description);
  return std::ranges::any_of(std::array{"connectx", "virtual", "vswitch", "multi-host", "sharedio"},
                             [&](const char* word) { return contains(text, word); });
}

std::string switch_name(std::string_view description) {
  if (is_firmware_text(description)) return {};
  std::string name;
  for (const char c : without_model(description)) {
    if (is_node_name({&c, 1})) {
      name += c;
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  name.resize(std::min(name.size(), max_switch_name_length));
  if (name.ends_with('-')) name.pop_back();
  // Slurm reads the digits that end a name as one 64-bit number.
  constexpr std::size_t max_digits = 16;
  return name.size() - (name.find_last_not_of(digits) + 1) > max_digits ? "" : name;
}

}  // namespace sharedio::topology
