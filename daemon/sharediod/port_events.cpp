#include "daemon/sharediod/port_events.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/os/file.h"

namespace sharedio {
namespace {

// libibverbs keeps the name under which it first saw a device, which udev may have changed since.
std::string present_name(const ibv_device& device) {
  return read_attribute(std::string(device.dev_path) + "/ibdev").value_or("");
}

}  // namespace

void PortEvents::Close::operator()(ibv_context* context) const noexcept {
  ibv_close_device(context);
}

// Should this fail, a removal is noticed when the next wait ends.
PortEvents::PortEvents()
    : uevents_(
          ::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT)) {
  const sockaddr_nl kernel{.nl_family = AF_NETLINK, .nl_groups = 1};
  std::ignore = ::bind(uevents_.get(), reinterpret_cast<const sockaddr*>(&kernel), sizeof kernel);
}

void PortEvents::listen_to(const Names& devices) {
  std::erase_if(devices_, [&](const Device& device) { return !contains(devices, device.name); });
  if (devices_.size() < devices.size()) {
    int count = 0;
    const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> list(
        ibv_get_device_list(&count), ibv_free_device_list);
    for (int i = 0; list && i < count; ++i) {
      Device device{.name = present_name(*list.get()[i])};
      if (!contains(devices, device.name) ||
          std::ranges::find(devices_, device.name, &Device::name) != devices_.end()) {
        continue;
      }
      device.context.reset(ibv_open_device(list.get()[i]));
      if (!device.context) continue;
      ::fcntl(device.context->async_fd, F_SETFL, O_NONBLOCK);
      devices_.push_back(std::move(device));
    }
  }
  hears_all_ = !devices.empty() && devices_.size() == devices.size();
}

// False once the device is of no more use.
bool PortEvents::take_events(const Device& device, News& news) {
  ibv_async_event event{};
  while (ibv_get_async_event(device.context.get(), &event) == 0) {
    ibv_ack_async_event(&event);
    if (event.event_type == IBV_EVENT_DEVICE_FATAL) return false;
    if (event.event_type == IBV_EVENT_PORT_ERR) {
      news.dropped.push_back(device.name + "/" + std::to_string(event.element.port_num));
    }
  }
  return errno == EAGAIN;
}

// Whether an RDMA device came, went or was renamed.
bool PortEvents::take_uevents() const {
  bool any = false;
  std::array<char, 4096> message;
  for (ssize_t size = 0; (size = ::recv(uevents_.get(), message.data(), message.size(), 0)) > 0;) {
    any = any || contains(std::string_view(message.data(), size), "SUBSYSTEM=infiniband");
  }
  return any || errno == ENOBUFS;
}

PortEvents::News PortEvents::wait(Duration limit) {
  std::vector<pollfd> waits;
  waits.reserve(devices_.size() + 1);
  for (const auto& device : devices_) {
    waits.push_back({.fd = device.context->async_fd, .events = POLLIN});
  }
  waits.push_back({.fd = uevents_.get(), .events = POLLIN});
  ::poll(waits.data(), waits.size(), static_cast<int>(limit.count()));
  News news{.any = waits.back().revents != 0 && take_uevents()};
  for (std::size_t i = devices_.size(); i-- > 0;) {
    const bool stirred = waits[i].revents != 0;
    const bool fatal = stirred && !take_events(devices_[i], news);
    const bool broken = (waits[i].revents & (POLLERR | POLLHUP | POLLNVAL)) != 0;
    // rdma_rxe sends no fatal event. Its removal deletes this entry, and then waits for us.
    const bool leaving = ::access(devices_[i].context->device->dev_path, F_OK) != 0;
    news.any = news.any || stirred || leaving;
    if (!fatal && !broken && !leaving) continue;
    devices_.erase(devices_.begin() + static_cast<long>(i));
    hears_all_ = false;
  }
  return news;
}

}  // namespace sharedio
