// Notices changes of the ports: at once where libibverbs gives events, else within a second.
#pragma once

#include <string>
#include <vector>

#include "common/core/port.h"
#include "daemon/fabric/port_events.h"

namespace sharedio {

class PortWatcher {
 public:
  explicit PortWatcher(std::string sysfs);

  const std::vector<Port>& ports() const { return ports_; }
  bool hears_events() const { return events_.hears_all(); }

  // Blocks until there is news, and returns the ports for which the kernel reported a drop.
  Names wait();

 private:
  void read_all();
  bool has_changed() const;

  std::string sysfs_;
  Names devices_;
  std::vector<Port> ports_;
  PortEvents events_;
  int attempts_left_ = 0;
};

}  // namespace sharedio
