// Slurm's host lists, such as n[001-064],rack[1-2]gpu[1,3].
#pragma once

#include <string>
#include <string_view>

#include "common/core/text.h"

namespace sharedio {

inline constexpr std::size_t max_nodes = 200'000;
inline constexpr std::size_t max_node_name_length = 64;

// Letters, digits, '-', '_' and '.', and no '-' or '.' first, so that no command reads it as an
// option.
bool is_node_name(std::string_view name);

// The names in the order written, repeats included. Throws InputError with the cause, and does so
// before expanding a range that would pass `limit` names.
Names expand_hostlist(std::string_view list, std::size_t limit = max_nodes);

// Sorted, without repeats, and with runs in the last number of each name folded into ranges.
std::string compress_hostlist(Names names);

// The order of compress_hostlist: n2 comes before n10.
bool node_name_less(std::string_view a, std::string_view b);

}  // namespace sharedio
