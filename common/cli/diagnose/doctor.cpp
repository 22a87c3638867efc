// sharedio doctor
#include <fmt/core.h>

#include "common/cli/diagnose/checkup.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/ipc/json.h"

namespace sharedio {
namespace {

struct DoctorOptions {
  CheckupOptions checkup;
  bool check = false;
  bool json = false;
};

// A health check drains the node that fails it, on every node at once if the cause is common. So
// only a fault of the node's own link counts, and not one for which the daemon found no room.
void keep_reasons_to_drain(Checkup& checkup) {
  const bool withheld = checkup.nodes.front().standing == Standing::withheld ||
                        checkup.nodes.front().standing == Standing::waiting;
  std::erase_if(checkup.findings, [&](const Finding& finding) {
    return finding.severity != Severity::fault || finding.code == "config" ||
           (withheld && (finding.code == "drops" || finding.code == "errors"));
  });
}

int run_doctor(DoctorOptions& options) {
  if (options.check) options.checkup.local = options.checkup.links_only = true;
  Checkup checkup = run_checkup(options.checkup);
  if (options.check) keep_reasons_to_drain(checkup);
  if (options.json) {
    print_json(checkup_json(checkup));
  } else if (!options.check) {
    fmt::print("{}", format_checkup(checkup));
  } else if (!checkup.findings.empty()) {
    const Finding& first = checkup.findings.front();
    fmt::print("{}: {}\n", printable(first.seen), printable(first.cause));
  }
  const bool sound = std::ranges::all_of(
      checkup.findings, [](const Finding& finding) { return finding.severity == Severity::note; });
  return sound ? exit_ok : exit_fault;
}

const Registration doctor_command(
    "doctor", "Find what is wrong with links, subnet managers and settings", [](Command command) {
      auto& options = command.options<DoctorOptions>();
      CheckupOptions& checkup = options.checkup;
      command.add("nodes", checkup.nodes, "Host lists, partitions or ALL (default: this tray)");
      command.add("--local", checkup.local, "Ask neither Slurm nor any other node");
      command.add("--no-fabric", checkup.no_fabric, "Do not sweep the fabric");
      command.add("--check", options.check,
                  "For NHC or HealthCheckProgram: one line, and only for a fault of this link");
      command.add("--try-job", checkup.tries_jobs,
                  "Run a job of one second where none has shown yet that the launch check runs");
      command.add("--watch", checkup.watch, "Read the counters twice, this many seconds apart");
      command.add("--days", checkup.days, "How far back drops and failovers count");
      command.add("--sysfs", checkup.sysfs,
                  "Examine only this directory, which stands for /sys/class/infiniband");
      command.add("--json", options.json, "Print JSON");
      command.action([&options] { return run_doctor(options); });
    });

}  // namespace
}  // namespace sharedio
