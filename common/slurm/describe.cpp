#include <fmt/core.h>

#include "common/os/machine.h"
#include "common/slurm/slurm.h"

namespace sharedio {

std::string describe(const Change& change) {
  const auto on_node = [&](std::string_view verb) {
    return fmt::format("{} {}{}{}", verb, change.node, change.reason.empty() ? "" : ": ",
                       printable(change.reason));
  };
  using enum Change::Kind;
  switch (change.kind) {
    case drain:
      return on_node("drain");
    case fail:
      return on_node("set FAIL on");
    case down:
      return on_node("set DOWN on");
    case undrain:
      return "undrain " + change.node;
    case resume:
      return "resume " + change.node;
    case set_reason:
      return on_node("set the reason of");
    case clear_reason:
      return "clear the old reason of " + change.node;
    case reboot:
      return on_node("ask Slurm to reboot");
    case cancel_reboot:
      return on_node("cancel the reboot of");
    case end_power_up:
      return on_node("end the power-up of");
    case power_up:
      return "wake " + change.node;
    case cancel_job:
      return fmt::format("cancel job {}", change.job);
    case reserve:
      return fmt::format("reserve {} from {}", change.node, local_time(change.start));
    case unreserve:
      return "delete reservation " + change.reservation;
    case drop_hold:
      return fmt::format("remove our lifted drain from the Comment of {}", change.node);
    case put_ports:
      return fmt::format("{} the Comment of {}",
                         change.ports == "" ? "remove the ports from" : "note the ports in",
                         change.node);
    case put_claims:
      return fmt::format("note in the Comment of {}: {}", change.node,
                         format_comment({.claims = change.claims}));
    case drop_claims:
      return fmt::format("remove from the Comment of {}: {}", change.node,
                         format_comment({.claims = change.claims}));
  }
  return {};
}

}  // namespace sharedio
