#include "common/features/equipment.h"

#include <utility>

namespace sharedio {
namespace {

// The display of a BMC, and a CPU's own, is of class 0x0300. Only NVIDIA has no such chip.
constexpr std::pair<std::string_view, const char*> accelerators[] = {
    {"0x0300 0x10de", "gpu_nvidia"}, {"0x0302 0x10de", "gpu_nvidia"},
    {"0x0380 0x1002", "gpu_amd"},    {"0x1200 0x1002", "gpu_amd"},
    {"0x0380 0x8086", "gpu_intel"},  {"0x1200 0x1da3", "gpu_intel"}};

// Each is a little under its round number, of which the kernel keeps a part.
constexpr std::uint64_t always_big_gib = 1900;
constexpr std::uint64_t least_big_gib = 700;
constexpr std::uint64_t big_gib_per_processor = 11;

std::uint64_t gib_in(std::string_view meminfo) {
  constexpr std::string_view key = "MemTotal:";
  const auto at = meminfo.find(key);
  if (at == std::string_view::npos) return 0;
  const auto rest = trim(meminfo.substr(at + key.size()));
  return parse_number<std::uint64_t>(rest.substr(0, rest.find(' '))).value_or(0) >> 20U;
}

}  // namespace

Names equipment_features(const Names& pci, std::string_view meminfo, unsigned processors) {
  Names features;
  for (const auto& [id, name] : accelerators) {
    const auto matches = [&, id = id](const std::string& device) {
      return device.starts_with(id.substr(0, 6)) && device.ends_with(id.substr(6));
    };
    if (std::ranges::none_of(pci, matches) || contains(features, name)) continue;
    if (features.empty()) features.emplace_back(gpu_feature);
    features.emplace_back(name);
  }
  const std::uint64_t gib = gib_in(meminfo);
  if (gib >= always_big_gib || gib >= std::max(least_big_gib, big_gib_per_processor * processors))
    features.emplace_back(big_memory_feature);
  return features;
}

}  // namespace sharedio
