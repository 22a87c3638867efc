#include "common/features/generations.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace sharedio {
namespace {

struct Models {
  int first;
  int last = first;
};

struct Generation {
  std::string_view name;
  int year;
  unsigned month;
  std::string_view vendor;
  int family;
  std::vector<Models> models;
  int least_stepping = -1;
};

// The first match counts. Intel's model 0x55 is three generations, told apart by their stepping.
const std::vector<Generation>& generations() {
  static const std::vector<Generation> table{
      {"k10", 2007, 9, "amd", 0x10, {{0x00, 0xff}}},
      {"bulldozer", 2011, 11, "amd", 0x15, {{0x00, 0x01}}},
      {"piledriver", 2012, 11, "amd", 0x15, {{0x02, 0x1f}}},
      {"zen", 2017, 6, "amd", 0x17, {{0x00, 0x2f}, {0x50, 0x5f}}},
      {"zen2", 2019, 8, "amd", 0x17, {{0x30, 0x4f}, {0x60, 0xaf}}},
      {"zen3", 2021, 3, "amd", 0x19, {{0x00, 0x0f}, {0x20, 0x5f}}},
      {"zen4", 2022, 11, "amd", 0x19, {{0x10, 0x1f}, {0x60, 0xaf}}},
      {"zen5", 2024, 10, "amd", 0x1a, {{0x00, 0x2f}, {0x40, 0x4f}, {0x60, 0x7f}}},
      {"dhyana", 2018, 7, "hygon", 0x18, {{0x00, 0xff}}},

      {"core2", 2006, 6, "intel", 6, {{0x0f}, {0x17}, {0x1d}}},
      {"nehalem", 2009, 3, "intel", 6, {{0x1a}, {0x1e, 0x1f}, {0x2e}}},
      {"westmere", 2010, 3, "intel", 6, {{0x25}, {0x2c}, {0x2f}}},
      {"sandybridge", 2012, 3, "intel", 6, {{0x2a}, {0x2d}}},
      {"ivybridge", 2013, 9, "intel", 6, {{0x3a}, {0x3e}}},
      {"haswell", 2014, 9, "intel", 6, {{0x3c}, {0x3f}, {0x45, 0x46}}},
      {"broadwell", 2016, 3, "intel", 6, {{0x3d}, {0x47}, {0x4f}, {0x56}}},
      {"knightslanding", 2016, 6, "intel", 6, {{0x57}}},
      {"knightsmill", 2017, 12, "intel", 6, {{0x85}}},
      {"cooperlake", 2020, 6, "intel", 6, {{0x55}}, 10},
      {"cascadelake", 2019, 4, "intel", 6, {{0x55}}, 5},
      {"skylake", 2017, 7, "intel", 6, {{0x55}}},
      {"skylake_client", 2015, 10, "intel", 6, {{0x4e}, {0x5e}, {0x8e}, {0x9e}, {0xa5, 0xa6}}},
      {"icelake", 2021, 4, "intel", 6, {{0x6a}, {0x6c}, {0x7d, 0x7e}}},
      {"alderlake", 2021, 11, "intel", 6, {{0x97}, {0x9a}}},
      {"raptorlake", 2022, 10, "intel", 6, {{0xb7}, {0xba}, {0xbf}}},
      {"sapphirerapids", 2023, 1, "intel", 6, {{0x8f}}},
      {"emeraldrapids", 2023, 12, "intel", 6, {{0xcf}}},
      {"sierraforest", 2024, 6, "intel", 6, {{0xaf}}},
      {"graniterapids", 2024, 9, "intel", 6, {{0xad, 0xae}}},

      {"cortex_a72", 2016, 1, "arm", 0, {{0xd08}}},
      {"neoverse_n1", 2019, 12, "arm", 0, {{0xd0c}}},
      {"neoverse_v1", 2021, 11, "arm", 0, {{0xd40}}},
      {"neoverse_n2", 2021, 10, "arm", 0, {{0xd49}}},
      {"neoverse_v2", 2023, 8, "arm", 0, {{0xd4f}}},
      {"thunderx2", 2018, 5, "cavium", 0, {{0x0af}}},
      {"a64fx", 2019, 12, "fujitsu", 0, {{0x001}}},
      {"tsv110", 2019, 1, "hisilicon", 0, {{0xd01}}},
      {"ampereone", 2023, 5, "ampere", 0, {{0xac3, 0xac5}}},

      {"power7", 2010, 2, "ibm", 0, {{7}}},
      {"power8", 2014, 6, "ibm", 0, {{8}}},
      {"power9", 2017, 12, "ibm", 0, {{9}}},
      {"power10", 2021, 9, "ibm", 0, {{10}}},
      {"power11", 2025, 7, "ibm", 0, {{11}}},
  };
  return table;
}

}  // namespace

std::string generation_of(std::string_view vendor, int family, int model, int stepping) {
  if (family < 0 || model < 0) return {};
  const auto covers = [&](Models range) { return model >= range.first && model <= range.last; };
  for (const auto& known : generations()) {
    if (known.vendor == vendor && known.family == family && stepping >= known.least_stepping &&
        std::ranges::any_of(known.models, covers)) {
      return std::string(known.name);
    }
  }
  return fmt::format("{}_f{}m{}", vendor, family, model);
}

std::optional<std::chrono::year_month> release_of(std::string_view generation) {
  const auto known = std::ranges::find(generations(), generation, &Generation::name);
  if (known == generations().end()) return std::nullopt;
  return std::chrono::year(known->year) / std::chrono::month(known->month);
}

}  // namespace sharedio
