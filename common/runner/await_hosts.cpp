#include "common/runner/await_hosts.h"

#include "common/os/machine.h"
#include "common/runner/perform.h"

namespace sharedio {

Names await_hosts(const Settings& settings, Names hosts, const SlurmView& view, Duration limit) {
  for (const Uptime give_up = now().uptime + limit;; sleep_for(500ms)) {
    const auto running = hint(settings, hosts, view);
    std::erase_if(hosts, [&](const auto& host) { return running.contains(host); });
    if (hosts.empty() || now().uptime >= give_up) return hosts;
  }
}

}  // namespace sharedio
