// Who loads whose link in `sharedio stress`, and which nodes stand out afterwards.
#pragma once

#include <optional>
#include <utility>

#include "common/core/site_config.h"

namespace sharedio {

using Round = std::vector<std::pair<std::string, std::string>>;

// A slow pair does not tell which of the two is slow, so there is a second round with other
// partners. Nodes that share an adapter are never paired, since that loads no cable.
std::vector<Round> plan_rounds(const Names& nodes, const Config& config);

// One node's part in one round.
struct Trial {
  std::string node;
  std::string partner;
  std::string port;
  std::string rate;
  std::optional<double> gbps;  // Both directions together.
  std::optional<std::uint64_t> errors_before;
  std::optional<std::uint64_t> errors_after;
  std::optional<double> celsius_before;
  std::optional<double> celsius_after;
  std::uint64_t drops = 0;
  std::string failure;
};

struct StressResult {
  Trial trial;  // Its best round, with the readings from before the first and after the last.
  Names faults;
};

// In the order of `nodes`. A node's bandwidth is held against the median of nodes that share an
// adapter among as many.
std::vector<StressResult> judge_trials(const Names& nodes, const std::vector<Trial>& trials,
                                       const Config& config);

}  // namespace sharedio
