#include "daemon/sharediod/conversations.h"

#include "common/ipc/socket.h"
#include "common/partner/envelope.h"
#include "common/server/dropped.h"
#include "daemon/sharediod/launches.h"
#include "daemon/sharediod/operations.h"

namespace sharedio {
namespace {

// One request, which has to be opened before it is known whether its answer may block.
class RemoteCall {
 public:
  explicit RemoteCall(SharedState& shared) : shared_(shared) {}

  const std::string nonce = random_nonce();

  bool open(const std::string& line) try {
    opened_.reset();
    if (std::exchange(used_, true)) throw std::runtime_error("a second message");
    const NodeConfig config = shared_.read([](const State& state) { return state.config; });
    node_ = config.node;
    opened_ = open_request(signer_.emplace(config.settings), line, node_, nonce);
    return opened_->writer == 0 && may_block(opened_->request);
  } catch (const std::exception& error) {
    log_dropped(error.what());
    return false;
  }

  std::optional<std::string> reply() const try {
    if (!opened_) return std::nullopt;
    const Json reply = answer(shared_, opened_->request, {.uid = opened_->writer, .remote = true});
    return close_reply(signer_.value(), *opened_, node_, reply);
  } catch (const std::exception& error) {
    log_dropped(error.what());
    return std::nullopt;
  }

 private:
  SharedState& shared_;
  bool used_ = false;
  std::string node_;
  std::optional<Signer> signer_;
  std::optional<OpenedRequest> opened_;
};

}  // namespace

Conversation local_conversation(SharedState& shared, int fd) {
  const uid_t uid = peer_uid(fd);
  static const std::string too_long =
      json_text({{"version", message_version},
                 {"error", fmt::format("a request has at most {} bytes", max_request_size)}});
  const auto blocks = [uid](const std::string& line) { return uid == 0 && asks_for_launch(line); };
  return {.reply =
              [&shared, blocks, uid](const std::string& line) {
                return blocks(line) ? answer_launch(shared, line)
                                    : answer_line(shared, line, {.uid = uid});
              },
          .blocks = blocks,
          .too_long = too_long,
          .privileged = uid == 0};
}

Conversation remote_conversation(SharedState& shared) {
  const auto call = std::make_shared<RemoteCall>(shared);
  return {.opening = greeting(call->nonce),
          .reply = [call](const std::string&) { return call->reply(); },
          .blocks = [call](const std::string& line) { return call->open(line); }};
}

}  // namespace sharedio
