// sharedio-slurm OPERATION: JSON on standard input, JSON on standard output, the cause of a failure
// on the last line of standard error.
#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "common/slurm/wire.h"
#include "daemon/helpers/slurm/libslurm.h"

namespace sharedio {
namespace {

// A helper whose caller was killed must not write to Slurm long after it was asked to.
constexpr unsigned orphan_seconds = 15;

Json answer(std::string_view operation, const Json& argument) {
  if (operation == "read") return read_view(argument.get<SlurmQuery>());
  if (operation == "configuration") return scontrol({"show", "config"});
  if (operation == "topology") return scontrol({"show", "topology"});
  if (operation == "node_sets") return read_node_sets();
  if (operation != "change") throw std::runtime_error("this helper is not meant to be run by hand");
  for (const auto& change : argument.get<Changes>()) {
    ::alarm(orphan_seconds);
    apply_change(change);
  }
  return {};
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  using namespace sharedio;
  try {
    if (argc != 2) throw std::runtime_error("this helper is not meant to be run by hand");
    const Json argument = Json::parse(std::cin);
    slurm_init(nullptr);
    fmt::print("{}", json_text(answer(argv[1], argument)));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
