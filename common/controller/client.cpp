#include "common/controller/client.h"

#include <fmt/core.h>

#include "common/controller/messages.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/partner/call.h"

namespace sharedio {
namespace {

// A reply has as many of the nodes as fit into it.
template <typename Row>
std::map<std::string, Stored<Row>> stored_rows(const Settings& settings, const char* op,
                                               const Names& nodes, const Span& span) {
  std::map<std::string, Stored<Row>> found;
  for (auto next = nodes.begin(); next != nodes.end();) {
    const Names some(next,
                     next + std::min<std::ptrdiff_t>(nodes.end() - next, max_nodes_per_query));
    const Json reply = ask_controller(settings, {{"op", op},
                                                 {"nodes", some},
                                                 {"since", span.since},
                                                 {"until", span.until},
                                                 {"roll", span.roll}});
    const Json& served = reply.at("nodes");
    if (served.empty() || served.size() > some.size())
      throw std::runtime_error("sharedioctld answers for other nodes");
    for (const auto& own : served) {
      found[*next++] = {own.at("rows").get<std::vector<Row>>(), own.at("since").get<WallTime>(),
                        own.at("is_cut").get<bool>()};
    }
  }
  return found;
}

}  // namespace

Json ask_controller(const Settings& settings, const Json& request, Duration deadline) {
  const ControllerSettings& controller = settings.controller;
  if (controller.host.empty())
    throw InputError("this needs sharedioctld, and sharedio.conf has no ControllerHost");
  Settings there = settings;
  there.port = controller.port;
  const SlurmView address{.nodes = {{.name = controller_name, .address = controller.host}}};
  Answer answer = std::move(
      ask_daemons(there, {controller_name}, address, request, deadline).at(controller_name));
  if (answer.error.empty()) return std::move(answer.reply);
  throw std::runtime_error(fmt::format("sharedioctld on {} {}: {}", controller.host,
                                       answer.reached ? "refuses" : "does not answer",
                                       printable(answer.error, 300)));
}

std::map<std::string, Stored<Entry>> stored_entries(const Settings& settings, const Names& nodes,
                                                    const Span& span) {
  return stored_rows<Entry>(settings, "log", nodes, span);
}

std::map<std::string, Stored<Event>> stored_events(const Settings& settings, const Names& nodes,
                                                   const Span& span) {
  return stored_rows<Event>(settings, "events", nodes, span);
}

Names logged_nodes(const Settings& settings, const Span& span) {
  const auto list =
      ask_controller(settings,
                     {{"op", "logged_nodes"}, {"since", span.since}, {"until", span.until}})
          .at("nodes")
          .get<std::string>();
  return list.empty() ? Names() : expand_hostlist(list);
}

}  // namespace sharedio
