#include "common/cli/topology/topology_report.h"

#include <algorithm>

#include "common/cli/output.h"
#include "common/core/hostlist.h"
#include "common/ipc/json.h"
#include "common/os/log.h"

namespace sharedio::topology {
namespace {

using Kind = Difference::Kind;

constexpr std::size_t max_examples = 3;

std::string counted(std::size_t count, std::string_view noun, std::string_view plural = "s") {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

template <typename Predicate>
Names members_where(const Survey& survey, Predicate predicate) {
  Names names;
  for (const auto& member : survey.roster.members) {
    if (predicate(member)) names.push_back(member.name);
  }
  return names;
}

bool is_absent(const Member& member) { return member.leaves.empty() && !member.ethernet; }

void log_names(const Names& names, std::string_view message) {
  if (!names.empty()) log("{}: {}", message, compress_hostlist(names));
}

Json survey_json(const Survey& survey) {
  const LeftOut& left_out = survey.roster.left_out;
  return {{"partial", survey.gaps},
          {"contradictions", survey.contradictions},
          {"kept", survey.kept},
          {"absent", survey.absent()},
          {"left_out",
           {{"aggregation_nodes", left_out.aggregation_nodes},
            {"virtual_switches", survey.graph.virtual_switches},
            {"unnamed_adapters", left_out.unnamed},
            {"unknown_hosts", left_out.unknown},
            {"filtered_hosts", left_out.filtered}}}};
}

const char* kind_name(Kind kind) {
  switch (kind) {
    case Kind::moved:
      return "moved";
    case Kind::missing_from_file:
      return "missing_from_file";
    case Kind::missing_from_fabric:
      return "missing_from_fabric";
    case Kind::repeated:
      return "repeated";
    case Kind::not_joined:
      return "not_joined";
    case Kind::wrong_pod:
      return "wrong_pod";
    case Kind::undefined_switch:
      return "undefined_switch";
  }
  return "";
}

std::string explain(const Difference& difference) {
  const auto& [kind, name, in_file, on_fabric] = difference;
  switch (kind) {
    case Kind::moved:
      return fmt::format("has moved: the file has it under {}, the fabric on {}", in_file,
                         on_fabric);
    case Kind::missing_from_file:
      return fmt::format("is missing from the file, so it runs no jobs: it is {}",
                         on_fabric.empty() ? "not on the fabric" : "on " + on_fabric);
    case Kind::missing_from_fabric:
      return "is missing from the fabric: the file has it under " + in_file;
    case Kind::repeated:
      return "is under more than one leaf: " + in_file;
    case Kind::not_joined:
      return "joins switches that have no cable between them: " + in_file;
    case Kind::wrong_pod:
      return fmt::format("is under {} in the file, but {} is in another pod than the rest there",
                         in_file, on_fabric);
    case Kind::undefined_switch:
      return fmt::format("is a child of {}, but the file does not define it", in_file);
  }
  return "";
}

}  // namespace

Names Survey::absent() const { return members_where(*this, is_absent); }

void log_left_out(const Survey& survey) {
  const LeftOut& left_out = survey.roster.left_out;
  if (left_out.aggregation_nodes > 0) {
    log("left out {}, built into the switches",
        counted(left_out.aggregation_nodes, "aggregation node"));
  }
  if (survey.graph.virtual_switches > 0) {
    log("left out {}, whose nodes go under the leaf above",
        counted(survey.graph.virtual_switches, "virtual switch", "es"));
  }
  if (const auto count = left_out.unnamed.size(); count > 0) {
    Names examples;
    std::copy_n(left_out.unnamed.begin(), std::min(count, max_examples),
                std::back_inserter(examples));
    if (count > max_examples) examples.emplace_back("and more, which --json lists");
    log("left out {} (--node-name-map can name them): {}", counted(count, "unnamed adapter"),
        join(examples, ", "));
  }
  log_names(left_out.unknown, "left out, as they are not among the nodes");
  log_names(left_out.filtered, "left out, as --adapter matches none of their adapters");

  const auto on_several_leaves = [](const Member& member) {
    return std::ranges::adjacent_find(member.leaves, std::not_equal_to()) != member.leaves.end();
  };
  if (const auto count = std::ranges::count_if(survey.roster.members, on_several_leaves)) {
    log("{} with adapters on several leaves, of which one is used: --adapter chooses",
        counted(count, "node"));
  }
  log_names(members_where(survey, [](const auto& m) { return m.ethernet && !m.leaves.empty(); }),
            "declared Ethernet-only, but found on the fabric and placed there");
}

void log_absent(const Survey& survey) {
  log_names(members_where(survey, [](const auto& m) { return is_absent(m) && m.filtered; }),
            "each an island of its own, as --adapter matches none of its adapters");
  log_names(members_where(survey, [](const auto& m) { return is_absent(m) && !m.filtered; }),
            "not on the fabric, so each is an island of its own (down? if it has no InfiniBand, "
            "name it in --ethernet)");
}

void print_tree_json(const Survey& survey, const Tree& tree) {
  Json report = survey_json(survey);
  report["islands"] = island_tops(tree);
  for (const auto& entry : tree) {
    report["switches"].push_back({{"name", entry.name},
                                  {"nodes", entry.nodes},
                                  {"switches", entry.children},
                                  {"stands_for", entry.stands_for}});
  }
  print_json(report);
}

void print_comparison_json(const Survey& survey, const Comparison& comparison) {
  Json report = survey_json(survey);
  report["ignored"] = comparison.ignored;
  report["differences"] = Json::array();
  for (const auto& [kind, name, in_file, on_fabric] : comparison.differences) {
    report["differences"].push_back({{"kind", kind_name(kind)},
                                     {"name", name},
                                     {"in_file", in_file},
                                     {"on_fabric", on_fabric}});
  }
  print_json(report);
}

void print_comparison(const Survey& survey, const Comparison& comparison, const std::string& file) {
  log_names(comparison.ignored, "in the file, but not among the nodes, so not checked");
  for (const auto& difference : comparison.differences) {
    fmt::print("{} {}\n", difference.name, explain(difference));
  }
  if (comparison.differences.empty())
    fmt::print("{} matches the fabric{}.\n", printable(file),
               survey.contradictions.empty() ? "" : ", but for its contradictions");
}

}  // namespace sharedio::topology
