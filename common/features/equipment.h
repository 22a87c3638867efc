// What a node has beside its CPU, and which of that makes it too dear for a plain job.
#pragma once

#include "common/core/text.h"

namespace sharedio {

inline constexpr std::string_view gpu_feature = "gpu";
inline constexpr std::string_view big_memory_feature = "bigmem";

// `pci` has "CLASS VENDOR" for each device, as in sysfs.
Names equipment_features(const Names& pci, std::string_view meminfo, unsigned processors);

}  // namespace sharedio
