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

void print_file(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }

}  // namespace sharedio
