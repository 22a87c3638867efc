// A server of lines, on which no caller can hold up another: each has a deadline and a size limit,
// and when the server is full the oldest unprivileged one makes room.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace sharedio {

// One connection's side of the talk.
struct Conversation {
  std::string opening;  // Sent first, if not empty.
  // The reply to a line, or nothing to hang up. Without this function the caller is turned away.
  std::function<std::optional<std::string>(const std::string&)> reply;
  // Whether the reply to this line may block. It then gets a thread of its own. This is
  // called once for each line, before `reply`.
  std::function<bool(const std::string&)> blocks = [](const std::string&) { return false; };
  std::string too_long;  // Sent before hanging up on a line past the limit, if not empty.
  bool privileged = false;
  bool is_http = false;  // Its one "line" ends with an empty one.
};

// Of the process at the other end of a Unix socket.
std::uint32_t peer_uid(int fd);

struct Capacity {
  std::size_t connections = 128;
  // When it is full, new callers wait their turn. The greeter must then keep any one from filling
  // it.
  bool queues = false;
};

class LineServer {
 public:
  // Given the descriptor of a new connection.
  using Greeter = std::function<Conversation(int)>;

  LineServer(const std::string& socket_path, Greeter greeter);
  LineServer(std::uint16_t port, Greeter greeter, Capacity capacity = {});
  ~LineServer();

  // Runs `task` on the server's thread at this interval, which proves that the thread is alive.
  void every(std::chrono::milliseconds interval, const std::function<void()>& task);
  void run();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sharedio
