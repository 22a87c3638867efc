// sharedio-launch first|again: the launch check of a node whose daemon is silent. The SPANK plugin
// runs it, with `again` for a job that has been told to wait. It prints what the daemon would
// answer to `launch`, and changes nothing.
#include <fmt/core.h>

#include <cstdlib>

#include "common/config/config.h"
#include "common/config/own_name.h"
#include "common/core/record.h"
#include "common/fabric/sysfs.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/machine.h"
#include "common/runner/cache.h"
#include "common/runner/launch_check.h"

namespace sharedio {
namespace {

Json judge_launch(bool has_waited) {
  const char* name = std::getenv("SLURMD_NODENAME");
  Memory memory = load_memory(cache_path, boot_tag(boot_id()));
  const Config whole = load_config(default_config_path);
  LaunchCheck check{.config = whole.for_node(name != nullptr ? name : own_name(whole)),
                    .copy = memory.claims,
                    .has_heard_host = memory.has_heard_host};
  NodeConfig& config = check.config;
  config.tray = careful_tray(config.tray, config.node, memory.disputed_trays);
  const bool in_tray = !config.tray.clients.empty();
  Verdict verdict;
  if (config.settings.mode == Mode::enforce && (in_tray || has_waited)) {
    verdict = check_tray(check);
    // The link comes second: a reboot that the claims show as over has reset it by now.
    update_link(memory.link, {.expected = config.ports, .required = in_tray},
                read_ports(default_sysfs), {}, now().uptime);
    if (verdict.ready && !memory.link.up) verdict = {false, memory.link.fault};
  }
  return {{"ready", verdict.ready},
          {"why_not", verdict.why_not},
          {"wait", wait_limit(verdict, config.settings, check.resume_timeout)}};
}

}  // namespace
}  // namespace sharedio

int main(int argc, char** argv) {
  using namespace sharedio;
  try {
    if (argc != 2 || !contains(Names{"first", "again"}, argv[1])) {
      throw std::runtime_error("this helper is not meant to be run by hand");
    }
    fmt::print("{}\n", json_text(judge_launch(argv[1] == std::string_view("again"))));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
