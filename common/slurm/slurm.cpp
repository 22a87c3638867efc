#include "common/slurm/slurm.h"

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

}  // namespace sharedio
