#include "common/partner/envelope.h"

#include "common/ipc/socket.h"

namespace sharedio {
namespace {

void check_address(const Json& envelope, const std::string& node, const std::string& nonce) {
  if (envelope.at("nonce") != nonce) throw std::runtime_error("a replayed message");
  if (lower(envelope.at("node").get<std::string>()) != lower(node)) {
    throw std::runtime_error("a message for another node");
  }
}

}  // namespace

std::string greeting(const std::string& nonce) {
  return json_text({{"version", message_version}, {"nonce", nonce}});
}

std::string close_request(const Signer& signer, const std::string& greeting_line,
                          const std::string& node, const std::string& own_nonce,
                          const Json& request) {
  const auto nonce = parse_json_object(greeting_line).at("nonce").get<std::string>();
  return signer.close(json_text(
      {{"node", node}, {"nonce", nonce}, {"reply_nonce", own_nonce}, {"request", request}}));
}

OpenedRequest open_request(const Signer& signer, const std::string& line, const std::string& node,
                           const std::string& own_nonce) {
  const Signed opened = signer.open(line);
  const Json envelope = parse_json_object(opened.text);
  check_address(envelope, node, own_nonce);
  return {.request = envelope.at("request"),
          .writer = opened.writer,
          .reply_nonce = envelope.at("reply_nonce").get<std::string>()};
}

std::string close_reply(const Signer& signer, const OpenedRequest& opened, const std::string& node,
                        const Json& reply) {
  return signer.close(json_text({{"node", node}, {"nonce", opened.reply_nonce}, {"reply", reply}}));
}

Json open_reply(const Signer& signer, const std::string& line, const std::string& node,
                const std::string& own_nonce) {
  const Signed opened = signer.open(line);
  if (opened.writer != 0) throw std::runtime_error("a reply that is not from root");
  Json envelope = parse_json_object(opened.text);
  check_address(envelope, node, own_nonce);
  return std::move(envelope.at("reply"));
}

}  // namespace sharedio
