#include "common/slurm/slurm.h"

#include <fmt/core.h>

#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/slurm/wire.h"

namespace sharedio {
namespace {

constexpr Duration deadline_per_change = 200ms;

Json call_helper(const char* operation, const Json& argument, Duration deadline) {
  static const std::string helper = installed_path("libexec/sharedio/sharedio-slurm");
  const Outcome outcome = run({helper, operation}, deadline, json_text(argument));
  if (outcome.timed_out) throw std::runtime_error("Slurm does not answer");
  if (!outcome.ok()) {
    throw std::runtime_error("Slurm: " + printable(split(trim(outcome.errors), '\n').back(), 200));
  }
  return Json::parse(outcome.output);
}

}  // namespace

SlurmView read_slurm(const SlurmQuery& query, Duration deadline) {
  return call_helper("read", query, deadline).get<SlurmView>();
}

void change_slurm(const Changes& changes) {
  if (changes.empty()) return;
  call_helper("change", changes, slurm_deadline + deadline_per_change * std::ssize(changes));
}

std::string slurm_node_name(const std::string& hostname, Duration deadline) {
  if (!read_slurm({.nodes = {hostname}}, deadline).nodes.empty()) return hostname;
  for (const auto& node : read_slurm({.all_nodes = true}, deadline).nodes) {
    if (lower(split(node.hostname, '.').front()) == lower(hostname)) return node.name;
  }
  return {};
}

std::string slurm_configuration() {
  return call_helper("configuration", {}, slurm_deadline).get<std::string>();
}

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
    case cancel_job:
      return fmt::format("cancel job {}", change.job);
    case reserve:
      return fmt::format("reserve {} from {}", change.node, local_time(change.start));
    case unreserve:
      return "delete reservation " + change.reservation;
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
