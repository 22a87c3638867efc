// Calling sharedioctld. All of these throw if it does not answer, or refuses.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "common/core/settings.h"
#include "common/health/history.h"
#include "common/watch/entry.h"

namespace sharedio {

nlohmann::json ask_controller(const Settings& settings, const nlohmann::json& request,
                              Duration deadline = 5s);

struct Span {
  WallTime since{};
  WallTime until{};  // Not included. The epoch for no end.
  std::string roll;  // Only the entries of the roll of that name.
};

// What it has of one node in a span.
template <typename Row>
struct Stored {
  std::vector<Row> rows;  // Oldest first.
  WallTime since{};       // None from then on is missing. The epoch if the node has never reported.
  bool is_cut = false;    // It has older ones, which did not fit.
};

// By node.
std::map<std::string, Stored<Entry>> stored_entries(const Settings& settings, const Names& nodes,
                                                    const Span& span);
std::map<std::string, Stored<Event>> stored_events(const Settings& settings, const Names& nodes,
                                                   const Span& span);
// The nodes that have entries in the span.
Names logged_nodes(const Settings& settings, const Span& span);

}  // namespace sharedio
