#include "common/controller/installation.h"

#include <glob.h>
#include <link.h>

#include <filesystem>
#include <memory>
#include <sstream>

#include "common/os/file.h"
#include "common/os/subprocess.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

namespace fs = std::filesystem;

constexpr int max_include_depth = 8;
constexpr std::size_t max_plugstack_size = std::size_t{1} << 20;
constexpr std::size_t max_plugin_size = std::size_t{256} << 20;
constexpr const char* default_munge_socket = "/run/munge/munge.socket.2";

// Throws past the end of the file.
template <typename Value>
Value value_at(const std::string& file, std::size_t offset) {
  Value value{};
  file.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

// From the file's symbols. Loading it would run its code, and fails outside Slurm's daemons.
std::optional<unsigned> version_in(const std::string& path) try {
  const std::string file = read_file(path, max_plugin_size);
  if (!file.starts_with(ELFMAG)) return std::nullopt;
  const auto header = value_at<ElfW(Ehdr)>(file, 0);
  const auto section = [&](std::size_t index) {
    return value_at<ElfW(Shdr)>(file, header.e_shoff + index * header.e_shentsize);
  };
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto table = section(i);
    if (table.sh_type != SHT_DYNSYM) continue;
    for (std::size_t at = 0; at < table.sh_size; at += sizeof(ElfW(Sym))) {
      const auto symbol = value_at<ElfW(Sym)>(file, table.sh_offset + at);
      const std::string_view name = &file.at(section(table.sh_link).sh_offset + symbol.st_name);
      if (name != "plugin_version") continue;
      const auto home = section(symbol.st_shndx);
      return value_at<unsigned>(file, home.sh_offset + symbol.st_value - home.sh_addr);
    }
  }
  return std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

InstalledPlugin find_plugin(const Site& site, const std::string& name) {
  const std::string directories = value_of(site.keys, "PluginDir");
  for (const auto directory : split(directories, ':')) {
    const std::string path = fs::path(directory) / name;  // An absolute name stays as it is.
    if (fs::exists(path)) return {path, version_in(path)};
  }
  return {.path = name};
}

Names matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&::globfree)> owner(&found, ::globfree);
  ::glob(pattern.c_str(), 0, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

void read_plugstack(Site& site, const fs::path& file, int depth) {
  if (depth > max_include_depth || !fs::is_regular_file(file)) return;
  const std::string text = read_file(file, max_plugstack_size);
  for (const auto line : split(text, '\n')) {
    std::string kind;
    std::string name;
    std::istringstream(std::string(line.substr(0, line.find('#')))) >> kind >> name;
    if (lower(kind) == "include") {
      for (const auto& more : matching(file.parent_path() / name)) {
        read_plugstack(site, more, depth + 1);
      }
    } else if (name.ends_with("spank_sharedio.so")) {
      site.spank = find_plugin(site, name);
      site.spank_required = lower(kind) == "required";
    }
  }
}

}  // namespace

Site read_site(const Settings& settings) {
  Site site{.keys = parse_slurm_keys(slurm_configuration())};
  site.munge_runs =
      fs::exists(settings.munge_socket.empty() ? default_munge_socket : settings.munge_socket);
  // During an upgrade this machine's Slurm, which loads the plugins, is not the controller's.
  site.version =
      parse_slurm_version(run({slurm_command("scontrol"), "--version"}, slurm_deadline).output);

  // A configless node has its copy of the controller's files under /run.
  fs::path directory = fs::path(value_of(site.keys, "SLURM_CONF")).parent_path();
  if (!fs::exists(directory / "slurm.conf")) directory = "/run/slurm/conf";
  const std::string named = value_of(site.keys, "PlugStackConfig");
  site.plugstack = directory / (named.empty() ? "plugstack.conf" : named);
  read_plugstack(site, site.plugstack, 0);
  if (contains(value_of(site.keys, "NodeFeaturesPlugins"), "sharedio")) {
    site.node_features = find_plugin(site, "node_features_sharedio.so");
  }
  return site;
}

}  // namespace sharedio
