#include "daemon/sharediod/port_watcher.h"

#include <algorithm>

namespace sharedio {
namespace {

constexpr Duration without_events = 1s;
// A port that goes from DOWN to INIT, and a new device, give no event.
constexpr Duration with_events = 5s;
// A device shows in sysfs a moment before its ports do, and before it can be opened.
constexpr int attempts_after_change = 5;
constexpr int polls_per_listing = 5;

// Without events, a new subnet manager need only be noticed within seconds.
constexpr unsigned polls_per_manager_check = 4;

// An open device pins its driver's module, unless the driver can take the device from us, as mlx4
// and mlx5 can. A software device has no driver here.
bool may_hold_open(const std::string& sysfs, const std::string& device) {
  const std::string driver = read_driver(sysfs, device);
  return driver.empty() || driver.starts_with("mlx");
}

}  // namespace

PortWatcher::PortWatcher(std::string sysfs, std::function<Names()> named)
    : sysfs_(std::move(sysfs)), named_(std::move(named)), attempts_left_(attempts_after_change) {
  read_all();
}

void PortWatcher::read_all() {
  devices_ = list_directory(sysfs_);
  ports_ = read_ports(sysfs_);
  probes_.clear();
  for (const auto& port : ports_) probes_.emplace_back(sysfs_, port);
  const Names named = named_();
  Names wanted;
  for (const auto& port : ports_) {
    const bool matters = port.on_fabric() || contains(named, port.name());
    if (matters && !contains(wanted, port.device)) wanted.push_back(port.device);
  }
  const auto pinning = std::erase_if(
      wanted, [&](const std::string& device) { return !may_hold_open(sysfs_, device); });
  events_.listen_to(wanted);
  hears_events_ = events_.hears_all() && pinning == 0;
}

bool PortWatcher::has_changed() {
  const bool checks_manager = ++polls_ % polls_per_manager_check == 0;
  // A device that goes shows in its ports' state. One that comes can wait while all is well.
  const bool lists_devices = hears_events_ || polls_ % polls_per_listing == 0 ||
                             std::ranges::none_of(ports_, &Port::active);
  if (lists_devices && list_directory(sysfs_) != devices_) return true;
  return std::ranges::any_of(probes_, [&](PortProbe& probe) {
    return probe.state_has_changed() || (checks_manager && probe.manager_has_changed());
  });
}

Names PortWatcher::wait() {
  for (;;) {
    const bool calm = hears_events_ && std::ranges::any_of(ports_, &Port::active);
    auto news = events_.wait(calm ? with_events : without_events);
    if (news.any || has_changed()) attempts_left_ = attempts_after_change;
    if (attempts_left_ == 0 && (!ports_.empty() || devices_.empty())) continue;
    attempts_left_ = std::max(attempts_left_ - 1, 0);
    const auto before = std::pair(ports_, hears_events_);
    read_all();
    if (!news.dropped.empty() || before != std::pair(ports_, hears_events_)) {
      return news.dropped;
    }
  }
}

}  // namespace sharedio
