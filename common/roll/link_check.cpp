#include "common/roll/link_check.h"

#include <fmt/core.h>

namespace sharedio {

std::optional<CheckFault> link_fault(const std::string& name, double before,
                                     const LinkReport& report, std::chrono::seconds up_for,
                                     std::chrono::seconds patience) {
  // The link that the daemon waits for is stable by now. This is for a further port.
  constexpr std::chrono::seconds rate_patience = 15s;
  const bool late = up_for >= patience;
  if (report.silent_for)
    return CheckFault{fmt::format("the daemon of {} does not answer", name), late};
  if (before <= 0) return std::nullopt;
  if (!report.fault.empty()) return CheckFault{fmt::format("{}: {}", name, report.fault), late};
  if (report.gigabits >= before) return std::nullopt;
  return CheckFault{fmt::format("the links of {} run at {:g} Gb/s, and ran at {:g} before", name,
                                report.gigabits, before),
                    late || up_for >= rate_patience};
}

}  // namespace sharedio
