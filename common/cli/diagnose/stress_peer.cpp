#include "common/cli/diagnose/stress_peer.h"

#include <algorithm>
#include <thread>

#include "common/cli/gather.h"
#include "common/fabric/sysfs.h"
#include "common/health/track.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"

namespace sharedio {
namespace {

// The two sides can start this far apart, for one may wait in its prolog.
constexpr Duration meeting_time = 60s;
constexpr Duration retry_pause = 250ms;

Port choose_port(const std::string& node, const Load& load) {
  const auto expected =
      load.port.empty() ? config_or_none().for_node(node).ports : Names{load.port};
  for (const auto& port : read_ports(default_sysfs)) {
    if (port.active() && is_judged(port, expected)) return port;
  }
  throw std::runtime_error(load.port.empty() ? "no InfiniBand port is ACTIVE"
                                             : load.port + " is not ACTIVE");
}

// `address` is empty on the side that listens.
double run_perftest(const Port& port, const std::string& address, const Load& load) {
  Names command{"ib_write_bw",
                "--ib-dev=" + port.device,
                "--ib-port=" + std::to_string(port.number),
                "--port=" + std::to_string(load.tcp_port),
                "--duration=" + std::to_string(load.seconds),
                "--size=" + std::to_string(load.bytes),
                "--cq-mod=1",
                "--bidirectional",
                "--CPU-freq",
                "--report_gbits",
                "--output=bandwidth"};
  if (!address.empty()) command.push_back(address);
  const Uptime give_up = now().uptime + meeting_time;
  for (;;) {
    const Outcome outcome = run(command, meeting_time + std::chrono::seconds(load.seconds));
    const std::string last(trim(split(trim(outcome.output), '\n').back()));
    const double gbps = std::strtod(last.c_str(), nullptr);
    if (outcome.ok() && gbps > 0) return gbps;
    const bool early = !address.empty() && contains(outcome.errors, "Couldn't connect");
    if (!early || now().uptime > give_up) {
      throw std::runtime_error("ib_write_bw " +
                               (outcome.ok() ? "measured nothing" : outcome.describe()));
    }
    std::this_thread::sleep_for(retry_pause);
  }
}

std::optional<std::uint64_t> errors_of(const Port& port) {
  if (port.counters.empty()) return std::nullopt;
  return total(port.counters, Counts::bad_signal);
}

void measure(Trial& trial, const std::string& address, const Load& load) {
  Port before = choose_port(trial.node, load);
  Port after = before;
  trial.port = before.name();
  trial.rate = before.rate;
  read_counters(default_sysfs, before);
  trial.errors_before = errors_of(before);
  trial.celsius_before = read_celsius(default_sysfs, before.device);
  try {
    trial.gbps = run_perftest(before, address, load);
  } catch (const std::exception& error) {
    trial.failure = error.what();
  }
  trial.celsius_after = read_celsius(default_sysfs, after.device);
  read_counters(default_sysfs, after);
  trial.errors_after = errors_of(after);
  trial.drops = std::max<std::uint64_t>(
      total(changes_between(before.counters, after.counters).errors, Counts::drops),
      read_port_state(default_sysfs, after) != before.state);
}

}  // namespace

Trial load_link(const std::string& node, std::string_view plan, const Load& load) {
  Trial trial{.node = node};
  try {
    for (const auto line : split(plan, '\n')) {
      const auto words = split(line, ' ');
      if (words.size() != 3 || (words[0] != node && words[2] != node)) continue;
      const bool listens = words[0] == node;
      trial.partner = words[listens ? 2 : 0];
      measure(trial, std::string(listens ? "" : words[1]), load);
      return trial;
    }
    trial.failure = "it is not in the plan";
  } catch (const std::exception& error) {
    trial.failure = error.what();
  }
  // Slurm keeps the lines of different nodes apart only up to a kilobyte.
  trial.failure = printable(trial.failure, 200);
  return trial;
}

}  // namespace sharedio
