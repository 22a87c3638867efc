// What /proc/cpuinfo says about the first processor, on x86, Arm and POWER.
#pragma once

#include <string>
#include <string_view>

#include "common/core/text.h"

namespace sharedio {

// Each member is fit to be a feature, and empty if it is not known.
struct Cpu {
  std::string vendor;          // amd
  std::string model;           // 9654
  std::string generation;      // zen4
  std::string widest_vectors;  // avx512. One per CPU, so these exclude each other.
  Names instruction_sets;      // avx2, avx512
};

Cpu identify_cpu(std::string_view cpuinfo);

}  // namespace sharedio
