// libibverbs' port events, which say at once that sysfs is worth reading.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/core/text.h"
#include "common/core/time.h"
#include "common/os/descriptor.h"

struct ibv_context;

namespace sharedio {

class PortEvents {
 public:
  struct News {
    bool any = false;
    Names dropped;  // Ports that went down, and may be up again already.
  };

  PortEvents();

  // Opens those of the devices that can be opened, and closes all others.
  void listen_to(const Names& devices);
  // Whether every one of those devices is open.
  bool hears_all() const { return hears_all_; }

  // A device that fails or is being removed is closed at once, so that we never hold that up.
  News wait(Duration limit);

 private:
  struct Close {
    void operator()(ibv_context* context) const noexcept;
  };
  struct Device {
    std::string name;
    std::unique_ptr<ibv_context, Close> context;
  };
  static bool take_events(const Device& device, News& news);

  bool take_uevents() const;

  Descriptor uevents_;
  std::vector<Device> devices_;
  bool hears_all_ = false;
};

}  // namespace sharedio
