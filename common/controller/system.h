// What a vendor asks about a machine: its versions, and its kernel's lines on adapters.
#pragma once

#include <string>

namespace sharedio {

// It has to fit into one signed reply.
inline constexpr std::size_t max_kernel_lines_size = 256'000;

std::string describe_system();
// The last `limit` bytes of them, without secrets. Throws if the kernel's log cannot be read.
std::string kernel_lines(std::size_t limit);

}  // namespace sharedio
