// What Slurm's SuspendProgram and ResumeProgram share.
#pragma once

#include <algorithm>

#include "common/arguments/command.h"
#include "common/config/config.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/log.h"
#include "common/runner/site_command.h"

namespace sharedio {

struct PowerCall {
  std::string config_path = default_config_path;
  std::string hostlist;
  Names features;
  bool dry_run = false;

  void run(const char* key, const Names& command, const Names& nodes,
           const Settings& settings) const {
    if (!dry_run) return run_for_list(key, command, nodes, settings, features);
    if (!nodes.empty()) fmt::print("Would run {} for {}\n", key, compress_hostlist(nodes));
  }
};

// Each returns its exit status.
int suspend(const PowerCall& call);
int resume(const PowerCall& call);

inline int power_saving_main(int argc, char** argv, const char* summary,
                             int (*run)(const PowerCall&)) {
  log_to_syslog_too();  // slurmctld keeps nothing of what these programs print.
  return Command::main(argc, argv, summary, [run](Command program) {
    auto& call = program.options<PowerCall>();
    program.add("--config", call.config_path, "The configuration file");
    program.add("--dry-run", call.dry_run, "Say what would be done");
    program.add("nodes", call.hostlist, "A host list", Command::Need::required);
    program.add("features", call.features, "Passed on to the site's program");
    program.action([&call, run] { return run(call); });
  });
}

}  // namespace sharedio
