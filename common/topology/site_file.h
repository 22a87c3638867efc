// Reads the topology that a site has now: topology.conf, tree or block, or topology.yaml.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/topology/tree.h"

namespace sharedio::topology {

inline constexpr std::size_t max_site_file_size = std::size_t{16} << 20;

inline constexpr std::size_t max_include_depth = 16;
inline constexpr std::size_t max_includes = 10'000;

struct SiteText {
  std::string text;
  std::string file;      // For messages.
  std::string identity;  // The same for all paths to one file.
};
using Includer = std::function<SiteText(const std::string& path)>;

// The switches in the file's order, and blocks as leaves. Of topology.yaml, the cluster's default
// topology. Throws InputError with the file, the line and the cause.
Tree read_site_file(const SiteText& main, const Includer& include);
// For a file that can include no other.
Tree read_site_file(std::string_view text, const std::string& file);

}  // namespace sharedio::topology
