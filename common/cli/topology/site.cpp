#include "common/cli/topology/site.h"

#include <unistd.h>

#include <filesystem>

#include "common/cli/registry.h"
#include "common/os/file.h"
#include "common/slurm/slurm.h"

namespace sharedio {

const Config& config_if_any() {
  static const Config none;
  const bool absent =
      config_path() == default_config_path && !std::filesystem::exists(default_config_path);
  return absent ? none : config();
}

const std::vector<Node>& slurm_nodes() {
  static const std::vector<Node> nodes = read_slurm({.all_nodes = true}).nodes;
  return nodes;
}

std::string input_name(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string read_input(const std::string& path, std::size_t limit) {
  return path == "-" ? read_descriptor(STDIN_FILENO, input_name(path), limit)
                     : read_file(path, limit);
}

void print_file(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }

}  // namespace sharedio
