// What sharedioctld answers, and to whom.
#pragma once

#include "common/server/line_server.h"
#include "daemon/sharedioctld/callers.h"
#include "daemon/sharedioctld/fleet.h"
#include "daemon/sharedioctld/store.h"

namespace sharedio {

struct Desk {
  Store& store;
  const Latest<Fleet>& fleet;
  const Latest<Verdicts>& verdicts;
  const Latest<Leaves>& leaves;
  Callers& callers;
};

struct Visitor {
  std::uint32_t uid = 0;
  std::string address;
};

// Never throws: a bad request gets {"error": ...}.
Json answer(const Desk& desk, const Json& request, const Visitor& visitor);

// Stores a command's entries, which have come from that machine.
void take_entries(Store& store, std::vector<Entry> entries, const std::string& from);

Conversation signed_conversation(const Desk& desk, int fd);
Conversation metrics_conversation(const Desk& desk);

}  // namespace sharedio
