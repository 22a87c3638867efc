#include "common/slurm/slurm.h"

#include <algorithm>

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
    const std::string cause = printable(split(trim(outcome.errors), '\n').back(), 200);
    throw std::runtime_error("Slurm: " +
                             (cause.empty() ? "the helper " + outcome.describe() : cause));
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

std::string slurm_node_name(const Names& host_names, const Node* guess, Duration deadline) {
  const auto runs_on = [](const Node& node, const std::string& name) {
    return lower(node.hostname) == lower(name) ||
           lower(node.hostname).starts_with(lower(name) + ".");
  };
  const SlurmView named = guess != nullptr ? SlurmView{{*guess}}
                                           : read_slurm({.nodes = {host_names.front()}}, deadline);
  for (const auto& node : named.nodes) {
    if (runs_on(node, host_names.front())) return node.name;
  }
  const SlurmView view = read_slurm({.all_nodes = true}, deadline);
  Names names = host_names;
  names.emplace_back("localhost");
  for (const auto& name : names) {
    for (const auto& node : view.nodes) {
      if (runs_on(node, name)) return node.name;
    }
  }
  // slurmd may have been given one of them with -N.
  const auto found = std::ranges::find_if(names, [&](auto& name) { return view.find(name); });
  return found == names.end() ? "" : *found;
}

std::vector<NodeSet> slurm_node_sets() {
  return call_helper("node_sets", {}, slurm_deadline).get<std::vector<NodeSet>>();
}

std::vector<TopologyUnit> slurm_topology() {
  const auto text = call_helper("topology", {}, slurm_deadline).get<std::string>();
  std::vector<TopologyUnit> units;
  for (const auto line : split(text, '\n')) {
    TopologyUnit& unit = units.emplace_back();
    for (const auto word : split(line, ' ')) {
      const auto value = word.substr(word.find('=') + 1);
      if (word.starts_with("SwitchName=") || word.starts_with("BlockName=")) unit.name = value;
      if (word.starts_with("Nodes=") && value != "(null)") unit.nodes = value;
      if (word.starts_with("Level=")) unit.is_lowest = value == "0";
      if (word.starts_with("BlockName=")) unit.is_block = true;
    }
  }
  std::erase_if(units, [](const TopologyUnit& unit) { return unit.name.empty(); });
  return units;
}

std::string slurm_command(const char* name) {
  return std::filesystem::path(SHAREDIO_SCONTROL).replace_filename(name);
}

std::string slurm_configuration() {
  return call_helper("configuration", {}, slurm_deadline).get<std::string>();
}

}  // namespace sharedio
