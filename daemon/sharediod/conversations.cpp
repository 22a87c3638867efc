#include "daemon/sharediod/conversations.h"

#include <sys/socket.h>

#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/envelope.h"
#include "daemon/sharediod/launches.h"
#include "daemon/sharediod/operations.h"

namespace sharedio {
namespace {

// Anyone on the network can cause these, so they must not fill the log.
void log_dropped(const char* cause) {
  constexpr Duration interval = 10s;
  static Uptime quiet_until{};
  if (now().uptime < quiet_until) return;
  quiet_until = now().uptime + interval;
  log("dropped a message from the network: {}", printable(cause, 100));
}

}  // namespace

Conversation local_conversation(SharedState& shared, int fd) {
  ucred caller{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof caller;
  ::getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &size);
  static const std::string too_long =
      json_text({{"version", message_version},
                 {"error", fmt::format("a request has at most {} bytes", max_request_size)}});
  const auto blocks = [uid = caller.uid](const std::string& line) {
    return uid == 0 && asks_for_launch(line);
  };
  return {.reply =
              [&shared, blocks, uid = caller.uid](const std::string& line) {
                return blocks(line) ? answer_launch(shared, line)
                                    : answer_line(shared, line, {.uid = uid});
              },
          .blocks = blocks,
          .too_long = too_long,
          .privileged = caller.uid == 0};
}

Conversation remote_conversation(SharedState& shared) {
  std::string nonce = random_nonce();
  return {
      .opening = greeting(nonce),
      .reply = [&shared, nonce,
                used = false](const std::string& line) mutable -> std::optional<std::string> {
        try {
          if (std::exchange(used, true)) throw std::runtime_error("a second message");
          const NodeConfig config = shared.read([](const State& state) { return state.config; });
          const Signer signer(config.settings);
          const OpenedRequest opened = open_request(signer, line, config.node, nonce);
          const Json reply = answer(shared, opened.request, {.uid = opened.writer, .remote = true});
          return close_reply(signer, opened, config.node, reply);
        } catch (const std::exception& error) {
          log_dropped(error.what());
          return std::nullopt;
        }
      }};
}

}  // namespace sharedio
