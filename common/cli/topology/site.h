// What `topology` and `features` may know of the site. Both also work away from any cluster.
#pragma once

#include <vector>

#include "common/config/config.h"
#include "common/core/slurm_facts.h"

namespace sharedio {

// The configuration, or an empty one if none was named and the default file does not exist.
const Config& config_if_any();

// Slurm's nodes, read on first use.
const std::vector<Node>& slurm_nodes();

// The path "-" stands for standard input.
std::string input_name(const std::string& path);
std::string read_input(const std::string& path, std::size_t limit);

// Throws if the text does not reach standard output, so that a full disk is no short file.
void print_file(std::string_view text);

}  // namespace sharedio
