// sharedio features
#include "common/features/features.h"

#include <algorithm>
#include <filesystem>

#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/cli/topology/site.h"
#include "common/config/own_name.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/fabric/sysfs.h"
#include "common/features/equipment.h"
#include "common/features/weights.h"
#include "common/os/file.h"
#include "common/os/hardware.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/call.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr std::size_t max_cpuinfo_size = std::size_t{16} << 20;

struct FeaturesOptions {
  Names nodes;
  bool all = false;
  bool oldest_first = false;
  std::string keep;
  std::string cpuinfo;
  std::string pci;
  std::string sysfs = default_sysfs;
  bool json = false;
};

struct Inventory {
  std::map<std::string, Names> features;        // By node.
  std::map<std::string, std::string> failures;  // Why a node has none.
  Names kept;
};

Inventory inspect_this_node(const FeaturesOptions& options) {
  if (options.sysfs != default_sysfs && !std::filesystem::is_directory(options.sysfs)) {
    throw InputError(options.sysfs + ": not a directory");
  }
  if (!options.keep.empty()) throw InputError("--keep goes with nodes, or with --all");
  const bool given = !options.cpuinfo.empty();
  const auto cpuinfo = given ? read_file(options.cpuinfo, max_cpuinfo_size) : read_cpuinfo();
  if (given && node_features(cpuinfo, {}, Role::none).empty()) {
    throw InputError(options.cpuinfo + ": it describes no CPU: expected a copy of /proc/cpuinfo");
  }
  const auto node = own_name(config_if_any());
  const Role role = config_if_any().for_node(node).role();
  if (!options.pci.empty() && !std::filesystem::is_directory(options.pci))
    throw InputError(options.pci + ": not a directory");
  // Another machine's CPU does not have this machine's equipment.
  const std::string pci = options.pci.empty() && !given ? default_pci : options.pci;
  const Names equipment =
      equipment_features(read_pci_devices(pci), given ? "" : read_meminfo(), count_processors());
  return {.features = {{node, node_features(cpuinfo, read_ports(options.sysfs), role, equipment)}}};
}

// Slurm has the addresses. Nodes that are about to be added to it are found by their names.
SlurmView find_nodes(const Names& words, Names& nodes) {
  nodes = split_selection(words);
  SlurmView view;
  try {
    view = read_slurm({.all_nodes = true, .settings = true});
  } catch (const std::exception& error) {
    if (std::ranges::any_of(nodes, is_function)) throw;
    log("calling the nodes by name, without Slurm's addresses: {}", error.what());
    return {};
  }
  nodes = select_any_nodes(words, view);
  return view;
}

// What a daemon says ends up in slurm.conf, so it must be features and nothing else.
std::optional<Names> features_in(const Json& status) {
  const auto list = status.find("features");
  const auto valid = [](const Json& name) {
    return name.is_string() && is_feature_name(name.get<std::string>());
  };
  if (list == status.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), valid)) {
    return std::nullopt;
  }
  return list->get<Names>();
}

Inventory gather(const FeaturesOptions& options) {
  if (!options.cpuinfo.empty() || !options.pci.empty() || options.sysfs != default_sysfs) {
    throw InputError("--pci, --cpuinfo and --sysfs describe this node, and go with no other");
  }
  if (options.all && !options.nodes.empty()) throw InputError("give nodes or --all, not both");
  const auto old =
      options.keep.empty()
          ? std::map<std::string, Names>()
          : read_feature_lines(read_file(options.keep, max_cpuinfo_size), options.keep);
  Names nodes;
  const Settings& settings = config_if_any().settings;
  const SlurmView view = options.all ? SlurmView{slurm_nodes()} : find_nodes(options.nodes, nodes);
  if (options.all) {
    for (const auto& node : view.nodes) nodes.push_back(node.name);
  }
  Inventory inventory;
  for (const auto& [node, answer] : ask_daemons(settings, nodes, view, {{"op", "status"}})) {
    if (!answer.error.empty() && old.contains(node)) {
      inventory.features[node] = old.at(node);
      inventory.kept.push_back(node);
    } else if (!answer.error.empty()) {
      inventory.failures[node] = answer.error;
    } else if (auto features = features_in(answer.reply)) {
      inventory.features[node] = std::move(*features);
    } else {
      inventory.failures[node] = "its daemon gave no valid list of features";
    }
  }
  return inventory;
}

void log_doubts(const Inventory& inventory, const std::vector<FeatureGroup>& groups) {
  for (const auto& group : groups) {
    if (group.dated) continue;
    log("{}: the CPU's generation is not known, so the weight is a guess",
        compress_hostlist(group.nodes));
  }
  if (!inventory.kept.empty())
    log("{} does not answer, and keeps its features", compress_hostlist(inventory.kept));
  std::map<std::string, Names> nodes_by_cause;
  for (const auto& [node, cause] : inventory.failures) nodes_by_cause[cause].push_back(node);
  for (const auto& [cause, nodes] : nodes_by_cause) {
    log("{} left out: {}", compress_hostlist(nodes), cause);
  }
}

int show_features(const FeaturesOptions& options) {
  const Inventory inventory =
      options.all || !options.nodes.empty() ? gather(options) : inspect_this_node(options);
  const auto groups = group_by_features(
      inventory.features, options.oldest_first ? FillOrder::oldest_first : FillOrder::newest_first);
  log_doubts(inventory, groups);
  if (options.json) {
    Json entries = Json::array();
    for (const auto& group : groups) {
      entries.push_back(
          {{"nodes", group.nodes}, {"features", group.features}, {"weight", group.weight}});
    }
    print_json({{"groups", std::move(entries)},
                {"left_out", inventory.failures},
                {"kept", inventory.kept}});
  } else {
    for (const auto& group : groups) print_file(slurm_conf_line(group) + "\n");
  }
  return inventory.failures.empty() ? exit_ok : exit_fault;
}

void define_features(Command command) {
  auto& options = command.options<FeaturesOptions>();
  command.add("nodes", options.nodes, "Ask the daemons of these nodes. Without any: this node");
  command.add("--all", options.all, "Ask the daemons of all of Slurm's nodes");
  command.add("--oldest-first", options.oldest_first, "Make Slurm fill the oldest nodes first");
  command.add("--keep", options.keep, "For a node that does not answer, take this older output");
  command.add("--pci", options.pci, "The directory that stands for /sys/bus/pci/devices");
  command.add("--cpuinfo", options.cpuinfo, "The file that stands for /proc/cpuinfo");
  command.add("--sysfs", options.sysfs, "The directory that stands for /sys/class/infiniband");
  command.add("--json", options.json, "Print JSON");
  command.action([&options] { return show_features(options); });
}

const Registration features_command("features", "Print features and weights for slurm.conf",
                                    define_features);

}  // namespace
}  // namespace sharedio
