// libsystemd would add its compression and crypto libraries to every node's memory, for one
// datagram.
#include "common/server/notify.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>

#include "common/core/text.h"
#include "common/os/descriptor.h"

namespace sharedio {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Our children must not have it: systemctl, for one, would report its own exit there.
const std::string path = [] {
  std::string value(environment("NOTIFY_SOCKET"));
  ::unsetenv("NOTIFY_SOCKET");
  return value;
}();

}  // namespace

bool runs_under_systemd() { return !path.empty(); }

void notify_systemd(std::string_view state) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path.front() == '@') address.sun_path[0] = '\0';
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL | MSG_DONTWAIT,
           reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + path.size());
}

std::optional<Duration> watchdog_interval() {
  const auto microseconds = parse_number<long>(environment("WATCHDOG_USEC"));
  if (!microseconds) return std::nullopt;
  return std::chrono::ceil<Duration>(std::chrono::microseconds(*microseconds) / 3);
}

}  // namespace sharedio
