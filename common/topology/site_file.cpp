#include "common/topology/site_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/core/syntax.h"
#include "common/topology/cursor.h"

namespace sharedio::topology {
namespace {

// Room for every node under a few switches. A short line can name very many.
constexpr std::size_t max_names = 5 * max_nodes;

class SiteTree {
 public:
  void start(std::string_view name) {
    // A stray quote makes the rest of the line a part of the name.
    if (contains(name, "=")) {
      throw InputError(fmt::format("the name '{}' runs into the next key", printable(name, 64)));
    }
    if (!names_.emplace(name).second) {
      throw InputError(fmt::format("'{}' is defined twice", printable(name, 64)));
    }
    tree_.push_back({.name = printable(name, max_node_name_length)});
  }

  void add(Names TreeSwitch::*list, std::string_view hostlist) {
    if (tree_.empty()) throw InputError("a list that belongs to no switch or block");
    Names names = expand_hostlist(hostlist);
    listed_ += names.size();
    if (listed_ > max_names) {
      throw InputError(fmt::format("more than {} names, which is the limit", max_names));
    }
    std::ranges::move(names, std::back_inserter(tree_.back().*list));
  }

  Tree take_tree() { return std::move(tree_); }

 private:
  Tree tree_;
  std::unordered_set<std::string> names_;
  std::size_t listed_ = 0;
};

void read_line(const Line& line, SiteTree& site) {
  if (line.front().is("BlockSizes")) return;
  if (!line.front().is("SwitchName") && !line.front().is("BlockName")) {
    throw InputError(fmt::format("expected SwitchName or BlockName, found {}", line.front().key));
  }
  site.start(line.front().value);
  for (auto pair = line.begin() + 1; pair != line.end(); ++pair) {
    if (pair->is("Nodes")) {
      site.add(&TreeSwitch::nodes, pair->value);
    } else if (pair->is("Switches")) {
      site.add(&TreeSwitch::children, pair->value);
    } else if (!pair->is("LinkSpeed")) {
      throw InputError(fmt::format("unknown key {}", pair->key));
    }
  }
}

class ConfReader {
 public:
  explicit ConfReader(const Includer& include) : include_(include) {}

  Tree read(const SiteText& main) {
    read_text(main);
    return site_.take_tree();
  }

 private:
  void read_text(const SiteText& source) {
    open_.push_back(source.identity);
    for_each_line(
        source.text, source.file, [&](const Line& line, int /*number*/) { read_line(line, site_); },
        [&](const std::string& path) { read_text(included(path)); });
    open_.pop_back();
  }

  SiteText included(const std::string& path) {
    if (path.empty() || path.find_first_of("*% \t") != std::string::npos) {
      throw InputError(fmt::format("Include takes one path, without * or %, and not '{}'",
                                   printable(path, 100)));
    }
    SiteText source = include_(path);
    if (contains(open_, source.identity))
      throw InputError(fmt::format("{} includes itself", printable(source.file)));
    if (open_.size() > max_include_depth)
      throw InputError(fmt::format("Include goes deeper than the limit of {}", max_include_depth));
    if (++includes_ > max_includes || (size_ += source.text.size()) > max_site_file_size) {
      throw InputError(fmt::format("more is included than the limit of {} files or {} bytes",
                                   max_includes, max_site_file_size));
    }
    return source;
  }

  const Includer& include_;
  SiteTree site_;
  Names open_;
  std::size_t includes_ = 0;
  std::size_t size_ = 0;
};

struct YamlField {
  std::string key;
  std::string_view value;
  std::size_t line;
};

// The fields of each topology. Only block style is read: one `key: value` on a line.
std::vector<std::vector<YamlField>> split_yaml(std::string_view text, const std::string& file) {
  std::vector<std::vector<YamlField>> topologies;
  std::size_t top_indent = std::string_view::npos;
  for_each_text_line(text, [&](std::string_view line, std::size_t number) {
    line = line.substr(0, line.find('#'));
    if (contains(line, "{")) {
      throw InputError(fmt::format("{}:{}: YAML's {{...}} style is not supported", file, number));
    }
    Cursor cursor(line);
    if (cursor.take("---")) return;
    if (const auto indent = line.find('-'); cursor.take("-") && indent <= top_indent) {
      top_indent = indent;
      topologies.emplace_back();
    }
    const auto key = cursor.take_until(":");
    if (!key || topologies.empty()) return;
    auto value = trim(cursor.rest());
    if (value.size() >= 2 && (value.front() == '"' || value.front() == '\'')) {
      value = value.substr(1, value.size() - 2);
    }
    topologies.back().push_back({lower(trim(*key)), value, number});
  });
  return topologies;
}

Tree read_yaml(std::string_view text, const std::string& file) {
  const auto topologies = split_yaml(text, file);
  if (topologies.empty()) return {};
  const auto marks_default = [](const YamlField& field) {
    return field.key == "cluster_default" && lower(field.value) == "true";
  };
  const auto chosen = std::ranges::find_if(
      topologies, [&](const auto& fields) { return std::ranges::any_of(fields, marks_default); });
  SiteTree site;
  for (const auto& [key, value, line] : chosen == topologies.end() ? topologies.front() : *chosen) {
    try {
      if ((key == "switch" || key == "block") && !value.empty()) site.start(value);
      if (key == "nodes") site.add(&TreeSwitch::nodes, value);
      if (key == "children") site.add(&TreeSwitch::children, value);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", file, line, error.what()));
    }
  }
  return site.take_tree();
}

// topology.yaml is a list, and no line of topology.conf starts with a dash.
bool is_yaml(std::string_view text) {
  bool dash = false;
  for_each_text_line(text, [&](std::string_view line, std::size_t /*number*/) {
    dash = dash || trim(line).starts_with("- ");
  });
  return dash;
}

}  // namespace

Tree read_site_file(const SiteText& main, const Includer& include) {
  Tree tree = is_yaml(main.text) ? read_yaml(main.text, main.file) : ConfReader(include).read(main);
  if (tree.empty()) throw InputError(main.file + ": it defines no switch and no block");
  return tree;
}

Tree read_site_file(std::string_view text, const std::string& file) {
  return read_site_file({std::string(text), file, file}, [](const std::string&) -> SiteText {
    throw InputError("Include is not followed here");
  });
}

}  // namespace sharedio::topology
