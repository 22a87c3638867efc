// What the fuzzers share. Each defines `fuzz`, and any exception that leaves it is a failure.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace sharedio {

void fuzz(std::string_view input);

inline void require(bool condition) {
  if (!condition) std::abort();
}

}  // namespace sharedio

// NOLINTNEXTLINE(misc-definitions-in-headers): a fuzzer is one file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  sharedio::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
