// sharedio fabric
#include "common/cli/fabric/formats.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/cli/topology/site.h"
#include "common/core/error.h"
#include "common/ipc/json.h"
#include "common/os/file.h"
#include "common/os/log.h"

namespace sharedio::sweep {
namespace {

struct FabricOptions {
  InspectionOptions inspection;
  bool slurm_nodes = false;
  std::string save;
  std::string against;
  std::string format = "text";
  bool json = false;
};

int show_fabric(FabricOptions& options) {
  InspectionOptions& asked = options.inspection;
  if (!asked.from.empty() && (!asked.port.empty() || asked.watch > 0))
    throw InputError("--port and --watch are for a scan, and do not go with --from");
  if (options.json && options.format != "text")
    throw InputError("give --json or --format, not both");
  if (std::filesystem::exists(options.save) &&
      !lower(trim(read_file(options.save, max_cabling_size))).starts_with("sharedio-cabling") &&
      !std::filesystem::is_empty(options.save))
    throw InputError(options.save + ": is no baseline, and is left as it is");
  Cabling baseline;
  if (!options.against.empty()) {
    baseline = read_cabling(read_file(options.against, max_cabling_size), options.against);
    asked.baseline = &baseline;
  }
  asked.asks_slurm = asked.from.empty() || options.slurm_nodes;
  const Inspection found = inspect_fabric(asked, config_if_any());
  if (options.json) {
    print_json(as_json(found));
  } else {
    print_file(options.format == "html"         ? format_html(found)
               : options.format == "dot"        ? format_dot(found)
               : options.format == "prometheus" ? format_metrics(found)
                                                : format_text(found));
  }
  if (!options.save.empty()) {
    if (!found.plant.fabric.gaps.empty())
      throw std::runtime_error(options.save + " is not written, since the scan is partial");
    replace_file(options.save, format_cabling(found.plant.links));
    log("saved the cabling in {}", options.save);
  }
  return found.is_sound() ? exit_ok : exit_fault;
}

void define_fabric(Command command) {
  auto& options = command.options<FabricOptions>();
  InspectionOptions& asked = options.inspection;
  command.add("--from", asked.from,
              "Read this output of ibnetdiscover, and do not scan; - is standard input");
  command.add("--port", asked.port, "Scan from this port, as in mlx5_0/1");
  command.add("--timeout", asked.timeout, "Seconds that a scan may take");
  command.add("--watch", asked.watch, "Read the counters twice, this many seconds apart");
  command.add("--save", options.save, "Write the cabling to this file, as a baseline");
  command.add("--against", options.against, "Name each cable that differs from this baseline");
  command.add("--slurm-nodes", options.slurm_nodes,
              "Ask Slurm for nodes and jobs, even with --from");
  command.add("--node-name-map", asked.name_maps, "A file of lines: 0x<GUID> \"name\"");
  command.add("--strip-suffix", asked.suffixes,
              "Drop this ending from host names, instead of all from the first dot");
  command.add_choice("--format", options.format, {"text", "html", "dot", "prometheus"},
                     "What to print");
  command.add("--json", options.json, "Print JSON");
  command.action([&options] { return show_fabric(options); });
}

const Registration fabric_command("fabric", "Name each bad cable, and the jobs that it hurts",
                                  define_fabric);

}  // namespace
}  // namespace sharedio::sweep
