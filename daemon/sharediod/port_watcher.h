// Notices changes of the ports: at once where libibverbs gives events, else within a second.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/core/port.h"
#include "common/fabric/sysfs.h"
#include "daemon/sharediod/port_events.h"

namespace sharedio {

class PortWatcher {
 public:
  // `named` gives the ports that the configuration names, which matter whatever their link layer.
  PortWatcher(std::string sysfs, std::function<Names()> named);

  const std::vector<Port>& ports() const { return ports_; }
  bool hears_events() const { return hears_events_; }

  // Blocks until there is news, and returns the ports for which the kernel reported a drop.
  Names wait();

 private:
  void read_all();
  bool has_changed();

  std::string sysfs_;
  std::function<Names()> named_;
  Names devices_;
  std::vector<Port> ports_;
  std::vector<PortProbe> probes_;
  PortEvents events_;
  bool hears_events_ = false;
  int attempts_left_ = 0;
  unsigned polls_ = 0;
};

}  // namespace sharedio
