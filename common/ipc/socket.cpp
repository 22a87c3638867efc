#include "common/ipc/socket.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "common/ipc/json.h"
#include "common/os/descriptor.h"

namespace sharedio {

Json ask_daemon(const Json& request, Duration deadline) {
  return ask_on_socket("sharediod", socket_path, request, deadline);
}

Json ask_on_socket(const char* program, const char* path, const Json& request, Duration deadline) {
  const std::string action = fmt::format("{} does not answer on {}", program, path);
  const Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), action);
  const timeval limit{.tv_sec = deadline / 1s, .tv_usec = deadline % 1s / 1us};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);

  sockaddr_un address{.sun_family = AF_UNIX};
  std::strncpy(address.sun_path, path, sizeof address.sun_path - 1);
  const std::string line = json_text(request) + "\n";
  if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      ::send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL) != std::ssize(line)) {
    throw_errno(action);
  }

  std::string text;
  std::array<char, 8192> buffer;
  while (!text.ends_with('\n') && text.size() < max_reply_size) {
    const auto count = TEMP_FAILURE_RETRY(::recv(socket.get(), buffer.data(), buffer.size(), 0));
    if (count == 0) errno = ECONNRESET;
    if (count < 0 && errno == EAGAIN) errno = ETIMEDOUT;
    if (count <= 0) throw_errno(action);
    text.append(buffer.data(), count);
  }
  Json reply = parse_json_object(text);
  if (reply.contains("error")) throw std::runtime_error(reply["error"].get<std::string>());
  return reply;
}

}  // namespace sharedio
