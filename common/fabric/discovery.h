// Scanning a live fabric. libibnetdisc reports a lost query only by printing, and waits without a
// deadline, so it runs in a helper. That also keeps it out of the start-up of every other command.
#pragma once

#include <string>

#include "common/core/time.h"
#include "common/sweep/routes.h"

namespace sharedio {

// `port` is "mlx5_0", "mlx5_0/2", or empty for the first active port. Throws InputError if it is
// none of these, and another exception if the scan fails.
topology::Fabric discover_fabric(const std::string& port, Duration deadline);

// A scan, and the further questions of a sweep. All of them throw as above.
class Sweeper {
 public:
  Sweeper(const std::string& port, Duration deadline);

  // Also gives `readings` the LIDs and the ports' states.
  topology::Fabric discover(sweep::Readings& readings) const;
  // Of both ends of each cable. Adds to `gaps` the devices that do not answer.
  sweep::CounterMap read_counters(const sweep::Plant& plant, const sweep::Readings& readings,
                                  Names& gaps) const;
  // As far as they lead to these nodes.
  sweep::Tables read_tables(const Names& nodes, const sweep::Plant& plant,
                            const sweep::Readings& readings, Names& gaps) const;

 private:
  std::string ask(const char* subject, const std::string& questions) const;

  std::string name_;
  std::string device_;
  std::string number_;
  Duration deadline_;
};

}  // namespace sharedio
