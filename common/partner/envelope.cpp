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

std::string close_request(const Seal& seal, const std::string& greeting_line,
                          const std::string& node, const std::string& own_nonce,
                          const Json& request) {
  const auto nonce = parse_json_object(greeting_line).at("nonce").get<std::string>();
  return seal.close(json_text(
      {{"node", node}, {"nonce", nonce}, {"reply_nonce", own_nonce}, {"request", request}}));
}

OpenedRequest open_request(const Seal& seal, const std::string& line, const std::string& node,
                           const std::string& own_nonce) {
  const Unsealed unsealed = seal.open(line);
  const Json envelope = parse_json_object(unsealed.text);
  check_address(envelope, node, own_nonce);
  return {.request = envelope.at("request"),
          .writer = unsealed.writer,
          .reply_nonce = envelope.at("reply_nonce").get<std::string>()};
}

std::string close_reply(const Seal& seal, const OpenedRequest& opened, const std::string& node,
                        const Json& reply) {
  return seal.close(json_text({{"node", node}, {"nonce", opened.reply_nonce}, {"reply", reply}}));
}

Json open_reply(const Seal& seal, const std::string& line, const std::string& node,
                const std::string& own_nonce) {
  const Unsealed unsealed = seal.open(line);
  if (unsealed.writer != 0) throw std::runtime_error("a reply that is not from root");
  Json envelope = parse_json_object(unsealed.text);
  check_address(envelope, node, own_nonce);
  return std::move(envelope.at("reply"));
}

}  // namespace sharedio
