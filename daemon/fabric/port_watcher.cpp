#include "daemon/fabric/port_watcher.h"

#include <algorithm>

#include "daemon/fabric/sysfs.h"

namespace sharedio {
namespace {

constexpr Duration without_events = 1s;
// A port that goes from DOWN to INIT, and a new device, give no event.
constexpr Duration with_events = 5s;
// A device shows in sysfs a moment before its ports do, and before it can be opened.
constexpr int attempts_after_change = 5;

}  // namespace

PortWatcher::PortWatcher(std::string sysfs)
    : sysfs_(std::move(sysfs)), attempts_left_(attempts_after_change) {
  read_all();
}

void PortWatcher::read_all() {
  devices_ = list_directory(sysfs_);
  ports_ = read_ports(sysfs_);
  events_.listen_to(devices_);
}

bool PortWatcher::has_changed() const {
  return list_directory(sysfs_) != devices_ || std::ranges::any_of(ports_, [&](const Port& port) {
           return read_port_state(sysfs_, port) != port.state;
         });
}

Names PortWatcher::wait() {
  for (;;) {
    const bool calm = events_.hears_all() && std::ranges::any_of(ports_, &Port::active);
    auto news = events_.wait(calm ? with_events : without_events);
    if (news.any || has_changed()) attempts_left_ = attempts_after_change;
    if (attempts_left_ == 0 && (!ports_.empty() || devices_.empty())) continue;
    attempts_left_ = std::max(attempts_left_ - 1, 0);
    const auto before = std::pair(ports_, events_.hears_all());
    read_all();
    if (!news.dropped.empty() || before != std::pair(ports_, events_.hears_all())) {
      return news.dropped;
    }
  }
}

}  // namespace sharedio
