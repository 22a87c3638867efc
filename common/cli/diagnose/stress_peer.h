// One node's side of `sharedio stress`, which srun starts.
#pragma once

#include "common/health/stress.h"

namespace sharedio {

struct Load {
  int seconds = 10;
  int bytes = 65536;  // Of one message.
  int tcp_port = 18515;
  std::string port;  // Empty: the first that is ACTIVE.
};

// `plan` has a line for each pair: the node that listens, its address, and the node that calls.
Trial load_link(const std::string& node, std::string_view plan, const Load& load);

}  // namespace sharedio
