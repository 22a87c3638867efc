// Whether a node's links are as good after its work as they were before.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/core/time.h"

namespace sharedio {

// What a node's daemon said in this round.
struct LinkReport {
  std::optional<std::chrono::seconds> silent_for;
  std::string fault;    // Why the node may take no jobs, or why there is no answer.
  double gigabits = 0;  // Of all its ACTIVE InfiniBand ports together.
  bool is_old = false;  // It runs 0.1.0.
};
using LinkReports = std::map<std::string, LinkReport>;

struct CheckFault {
  std::string text;
  bool final = true;  // Otherwise it may yet pass.
};

// `before` is its earlier rate. Without one, it had no link, and needs none.
std::optional<CheckFault> link_fault(const std::string& name, double before,
                                     const LinkReport& report, std::chrono::seconds up_for,
                                     std::chrono::seconds patience);

}  // namespace sharedio
