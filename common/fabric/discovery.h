// Scanning a live fabric. libibnetdisc reports a lost query only by printing, and waits without a
// deadline, so it runs in a helper. That also keeps it out of the start-up of every other command.
#pragma once

#include <string>

#include "common/core/time.h"
#include "common/topology/fabric.h"

namespace sharedio {

// `port` is "mlx5_0", "mlx5_0/2", or empty for the first active port. Throws InputError if it is
// none of these, and another exception if the scan fails.
topology::Fabric discover_fabric(const std::string& port, Duration deadline);

}  // namespace sharedio
