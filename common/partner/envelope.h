// A call between nodes is three lines: a greeting with a nonce, the signed request, and the signed
// reply. Each signed line names its node and repeats the other side's nonce, so it is of no use on
// another connection, and no clock or cache is needed to drop a replay.
#pragma once

#include <string>

#include "common/ipc/json.h"
#include "common/partner/signer.h"

namespace sharedio {

// All of these throw on a line that is broken, forged, replayed or meant for another node.

std::string greeting(const std::string& nonce);

std::string close_request(const Signer& signer, const std::string& greeting_line,
                          const std::string& node, const std::string& own_nonce,
                          const Json& request);

struct OpenedRequest {
  Json request;
  uid_t writer = 0;
  std::string reply_nonce;
};
OpenedRequest open_request(const Signer& signer, const std::string& line, const std::string& node,
                           const std::string& own_nonce);

std::string close_reply(const Signer& signer, const OpenedRequest& opened, const std::string& node,
                        const Json& reply);

// Only root may speak for a node.
Json open_reply(const Signer& signer, const std::string& line, const std::string& node,
                const std::string& own_nonce);

}  // namespace sharedio
