// Who a caller is: the kernel says so on the socket, and the signature on the network.
#pragma once

#include "common/server/line_server.h"
#include "daemon/sharediod/state.h"

namespace sharedio {

Conversation local_conversation(SharedState& shared, int fd);
// A line that is forged, replayed or broken gets no reply.
Conversation remote_conversation(SharedState& shared);

}  // namespace sharedio
