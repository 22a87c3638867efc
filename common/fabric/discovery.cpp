#include "common/fabric/discovery.h"

#include <fmt/core.h>

#include <cstdint>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/topology/dump.h"

namespace sharedio {

topology::Fabric discover_fabric(const std::string& port, Duration deadline) {
  const auto slash = port.find('/');
  const std::string device = port.substr(0, slash);
  const std::string number = slash == std::string::npos ? "0" : port.substr(slash + 1);
  if (!port.empty() && (!is_node_name(device) || !parse_number<std::uint8_t>(number))) {
    throw InputError(
        fmt::format("'{}' is not a port like mlx5_0 or mlx5_0/1", printable(port, 60)));
  }
  const std::string name = port.empty() ? "discovery" : "discovery from " + port;
  const Outcome outcome =
      run({installed_path("libexec/sharedio/sharedio-discover"), device, number}, deadline);
  if (outcome.timed_out) throw std::runtime_error(name + " did not finish in time: see --timeout");
  if (!outcome.ok()) {
    throw std::runtime_error(fmt::format(
        "{} {}. It needs root and an active InfiniBand port, and fails on a SharedIO client. Run "
        "it on a host, or give the output of ibnetdiscover with --from",
        name, outcome.describe()));
  }
  try {
    return topology::read_dump(outcome.errors + "\n" + outcome.output, name);
  } catch (const InputError& error) {
    throw std::runtime_error(error.what());  // A fault of the fabric, not of the caller's input.
  }
}

}  // namespace sharedio
