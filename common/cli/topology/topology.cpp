// sharedio topology
#include <algorithm>

#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/cli/topology/site.h"
#include "common/cli/topology/topology_report.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/fabric/discovery.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/slurm/slurm.h"
#include "common/topology/dump.h"
#include "common/topology/formats.h"
#include "common/topology/name_map.h"
#include "common/topology/pods.h"
#include "common/topology/site_file.h"

namespace sharedio::topology {
namespace {

struct TopologyOptions {
  Names from;
  Names ports;
  int timeout = 600;
  Names name_maps;
  Names suffixes;
  Names adapters;
  Names nodes;
  bool slurm_nodes = false;
  Names ethernet;
  Names splits;
  Names split_features;
  Names joins;
  std::string format = "tree";
  std::string block_sizes;
  std::string check;
  std::string keep;
  bool json = false;
};

void reject_contradictions(const TopologyOptions& options) {
  const auto refuse = [](bool contradiction, const char* message) {
    if (contradiction) throw InputError(message);
  };
  refuse(!options.from.empty() && !options.ports.empty(), "give --from or --port, not both");
  refuse(std::ranges::count(options.from, "-") +
                 std::ranges::count(Names{options.check, options.keep}, "-") >
             1,
         "standard input can be read only once");
  refuse(options.format != "tree" && (options.json || !options.check.empty()),
         "--format goes with neither --json nor --check");
  refuse(options.format != "block" && !options.block_sizes.empty(),
         "--block-sizes needs --format block");
  refuse(options.format == "block" && !options.joins.empty(), "blocks have no switch to --join");
}

// An option that may be repeated, and may have commas between its values.
Names all_words(const Names& values) {
  Names words;
  for (const auto& value : values) {
    for (const auto word : split(value, ',')) {
      if (!trim(word).empty()) words.emplace_back(trim(word));
    }
  }
  return words;
}

// With a dump and a plain list, there need be no Slurm.
Names all_nodes(const Names& words, const TopologyOptions& options) {
  Names items = split_selection(words);
  const auto needs_slurm = [&](const std::string& item) {
    return options.slurm_nodes || is_function(item) || lower(item) == "all";
  };
  if (std::ranges::none_of(items, needs_slurm)) return items;
  return select_any_nodes(words, read_slurm({.all_nodes = true, .settings = true}));
}

// Each value is [NAME=]LIST. One without a name is called after its position.
std::vector<NamedSet> named_sets(const Names& values, std::string_view stem) {
  std::vector<NamedSet> sets;
  for (const std::string_view value : values) {
    const auto equals = value.find('=');
    const std::string name = equals == std::string_view::npos
                                 ? fmt::format("{}{}", stem, sets.size() + 1)
                                 : std::string(trim(value.substr(0, equals)));
    if (!is_node_name(name)) {
      throw InputError(fmt::format("'{}' cannot be a switch's name", printable(name, 70)));
    }
    sets.push_back({name, expand_hostlist(value.substr(equals + 1))});
  }
  return sets;
}

NamedSet nodes_with_feature(const std::string& feature) {
  NamedSet set{feature};
  for (const auto& node : slurm_nodes()) {
    if (std::ranges::count(split(node.features, ','), feature) > 0)
      set.members.push_back(node.name);
  }
  if (set.members.empty()) {
    throw InputError(fmt::format("no node in Slurm has the feature '{}'", printable(feature, 60)));
  }
  std::ranges::replace_if(
      set.name,
      [](char c) {
        return !is_node_name({&c, 1});
      },
      '_');
  return set;
}

Selection select_nodes(const TopologyOptions& options) {
  const Config& site = config_if_any();
  Selection selection{.ethernet = all_nodes(options.ethernet, options),
                      .trays = site.trays,
                      .adapters = all_words(options.adapters),
                      .suffixes = all_words(options.suffixes)};
  for (const auto& [node, ports] : site.port_list_index) {
    if (site.port_lists[ports].empty()) selection.ethernet.push_back(node);
  }
  if (!options.nodes.empty()) {
    selection.nodes = all_nodes(options.nodes, options);
  } else if (options.slurm_nodes || options.from.empty()) {
    Names& nodes = selection.nodes.emplace();
    for (const auto& node : slurm_nodes()) {
      nodes.push_back(node.name);
      if (!node.hostname.empty()) selection.hostnames[node.name] = node.hostname;
    }
    if (nodes.empty()) throw std::runtime_error("Slurm has no nodes");
  }
  return selection;
}

Fabric read_fabrics(const TopologyOptions& options) {
  const bool live = options.from.empty();
  Names sources = live ? all_words(options.ports) : options.from;
  if (sources.empty()) sources.emplace_back();
  const auto read = [&](const std::string& source) {
    return live ? discover_fabric(source, std::chrono::seconds(options.timeout))
                : read_dump(read_input(source, max_dump_size), input_name(source));
  };
  Fabric fabric = read(sources.front());
  for (auto source = sources.begin() + 1; source != sources.end(); ++source) {
    Fabric more = read(*source);
    try {
      fabric.merge(std::move(more));
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("{} contradicts what came before it: {}", input_name(*source), error.what()));
    }
  }
  for (const auto& path : options.name_maps) {
    apply_name_map(fabric, read_file(path, max_name_map_size), path);
  }
  return fabric;
}

Survey make_survey(const TopologyOptions& options, const Selection& selection) {
  const Fabric fabric = read_fabrics(options);
  Survey survey{.gaps = fabric.gaps, .graph = make_graph(fabric)};
  // Said first, as it may be why no node is found.
  for (const auto& gap : survey.gaps) log_line(gap);
  survey.roster = make_roster(fabric, survey.graph, selection);
  survey.contradictions = survey.roster.contradictions;
  const Pods pods = cut_strays(fabric, survey.graph);
  const auto name_of = [&](SwitchId id) { return survey.graph.switches[id].name; };
  for (const auto& [leaf, spine, joins_leaves] : pods.strays) {
    survey.contradictions.push_back(
        fmt::format("{} has {} to {}, {}. It is left out", name_of(leaf),
                    joins_leaves ? "a cable" : "an uplink", name_of(spine),
                    joins_leaves ? "another leaf" : "in another pod"));
  }
  for (const SwitchId leaf : pods.bridges)
    log("{} has uplinks to several pods, which so count as one", name_of(leaf));
  for (const auto& contradiction : survey.contradictions) log_line(contradiction);
  survey.placement = place(survey.graph, survey.roster.members);
  log_left_out(survey);
  return survey;
}

Tree read_site_tree(const std::string& main) {
  // Slurm looks in its own directory, whichever file has the line.
  const auto directory = std::filesystem::path(main).parent_path();
  const auto include = [&](const std::string& path) {
    const auto file = directory / path;
    return SiteText{read_file(file, max_site_file_size), file,
                    std::filesystem::weakly_canonical(file)};
  };
  return read_site_file({read_input(main, max_site_file_size), input_name(main),
                         std::filesystem::weakly_canonical(main)},
                        include);
}

Survey survey_and_keep(const TopologyOptions& options, Selection selection) {
  if (options.keep.empty()) return make_survey(options, selection);
  const Tree old = read_site_tree(options.keep);
  for (const auto& entry : old) std::ranges::copy(entry.nodes, std::back_inserter(selection.known));
  Survey survey = make_survey(options, selection);
  survey.kept = keep_places(old, survey.graph, survey.roster.members, survey.placement);
  if (!survey.kept.empty())
    log("not on the fabric, and kept where they were: {}", compress_hostlist(survey.kept));
  return survey;
}

int check_file(const TopologyOptions& options) {
  Tree site = read_site_tree(options.check);
  // The admin knows that no cable joins these.
  for (const auto& invented : named_sets(options.joins, "joined")) {
    for (auto& entry : site) {
      if (entry.name == invented.name) entry.children.clear();
    }
  }
  const Selection selection = select_nodes(options);
  const Survey survey = survey_and_keep(options, selection);
  const Comparison comparison = compare(site, survey.graph, survey.roster.members, survey.placement,
                                        selection.nodes.has_value());
  if (options.json) {
    print_comparison_json(survey, comparison);
  } else {
    print_comparison(survey, comparison, input_name(options.check));
  }
  return comparison.differences.empty() && survey.is_sure() ? exit_ok : exit_fault;
}

void print_blocks(const Tree& tree, const BlockSizes& sizes) {
  if (island_tops(tree).size() > 1) log("blocks cannot keep islands apart: a job may span them");
  if (const auto smallest = smallest_leaf(tree); !sizes.empty() && sizes.front() > smallest) {
    log("the smallest block has {} nodes: Slurm 24.11 does not start with a larger base size",
        smallest);
  }
  print_file(format_blocks(tree, sizes));
}

int write_topology(const TopologyOptions& options) {
  // Everything that can be mistyped is read before a scan that may take a minute.
  const auto sizes =
      options.block_sizes.empty() ? BlockSizes() : parse_block_sizes(options.block_sizes);
  const auto joins = named_sets(options.joins, "joined");
  auto splits = named_sets(options.splits, "split");
  for (const auto& feature : all_words(options.split_features)) {
    splits.push_back(nodes_with_feature(feature));
  }
  const Survey survey = survey_and_keep(options, select_nodes(options));
  Tree tree = make_tree(survey.graph, survey.roster.members, survey.placement, splits);
  for (const auto& invented : joins) add_join(tree, invented);

  log_absent(survey);
  if (options.json) {
    print_tree_json(survey, tree);
  } else if (options.format == "block") {
    print_blocks(tree, sizes);
  } else {
    print_file(options.format == "yaml"  ? format_yaml(tree)
               : options.format == "dot" ? format_dot(tree)
                                         : format_tree(tree));
  }
  return survey.is_sure() && survey.absent().empty() ? exit_ok : exit_fault;
}

void define_topology(Command command) {
  auto& options = command.options<TopologyOptions>();
  command.add("--from", options.from,
              "Read this output of ibnetdiscover, plain or -p, and do not scan; - is standard "
              "input. Repeat it for more fabrics");
  command.add("--port", options.ports, "Scan from this port, as in mlx5_0/1. Repeat it for more");
  command.add("--timeout", options.timeout, "Seconds that a scan may take");
  command.add("--nodes", options.nodes, "The nodes to place, instead of Slurm's or the dump's");
  command.add("--slurm-nodes", options.slurm_nodes, "Place Slurm's nodes, even with --from");
  command.add("--ethernet", options.ethernet, "Nodes that are known not to be on the fabric");
  command.add("--adapter", options.adapters,
              "Use only adapters that match one of these shell patterns, as in mlx5_0,HCA-1");
  command.add("--node-name-map", options.name_maps, "A file of lines: 0x<GUID> \"name\"");
  command.add("--strip-suffix", options.suffixes,
              "Drop these endings from host names, instead of all from the first dot");
  command.add("--split", options.splits, "[NAME=]NODES: keep these in islands of their own");
  command.add("--split-by-feature", options.split_features,
              "Keep the nodes with each of these Slurm features in islands of their own");
  command.add("--join", options.joins,
              "[NAME=]LIST: invent a switch above these switches, these nodes' leaves, or `all`");
  command.add_choice("--format", options.format, {"tree", "block", "yaml", "dot"}, "What to print");
  command.add("--block-sizes", options.block_sizes, "BlockSizes, for --format block");
  command.add("--keep", options.keep, "Leave a node that is off where this older file has it");
  command.add("--check", options.check, "Compare this file with the fabric, and print no topology");
  command.add("--json", options.json, "Print JSON");
  command.action([&options] {
    reject_contradictions(options);
    return options.check.empty() ? write_topology(options) : check_file(options);
  });
}

const Registration topology_command("topology", "Print topology.conf for the fabric, or check one",
                                    define_topology);

}  // namespace
}  // namespace sharedio::topology
