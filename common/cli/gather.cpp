#include "common/cli/gather.h"

#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/config/own_name.h"
#include "common/controller/client.h"
#include "common/controller/messages.h"
#include "common/core/hostlist.h"
#include "common/fabric/sampler.h"
#include "common/fabric/sysfs.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/call.h"

namespace sharedio {
namespace {

constexpr Duration answer_deadline = 3s;
// The JSON of a full history is many times the size of the history.
constexpr std::size_t nodes_per_batch = 1024;

}  // namespace

Config config_or_none() {
  const bool none = config_path() == default_config_path && !std::filesystem::exists(config_path());
  return none ? Config() : config();
}

Gathered ask_nodes(const Config& config, const Names& nodes, const SlurmView& view) {
  Gathered gathered;
  for (auto first = nodes.begin(); first != nodes.end();) {
    const Names batch(first, first + std::min<long>(nodes.end() - first, nodes_per_batch));
    first += std::ssize(batch);
    auto answers = ask_daemons(config.settings, batch, view, {{"op", "health"}}, answer_deadline);
    for (const auto& node : batch) {
      try {
        if (!answers[node].error.empty()) throw std::runtime_error(answers[node].error);
        gathered.nodes.emplace_back(answers[node].reply.get<History>()).node = node;
        if (answers[node].reply.contains("brief"))
          answers[node].reply["brief"].get_to(gathered.briefs[node]);
      } catch (const std::exception& error) {
        gathered.silent[node] = error.what();
        if (!answers[node].reached && !answers[node].refused) gathered.dark.push_back(node);
      }
    }
  }
  return gathered;
}

Gathered ask_selected(const Config& config, const Names& words) {
  const Selected selected = select_with_addresses(words, config);
  return ask_nodes(config, selected.nodes, selected.view);
}

std::string add_stored_events(const Config& config, std::vector<History>& nodes, WallTime since,
                              Names& cut) {
  if (config.settings.controller.host.empty()) return {};
  Names names;
  for (const auto& history : nodes) names.push_back(history.node);
  try {
    auto stored = stored_events(config.settings, names, {.since = since});
    for (auto& history : nodes) {
      const Stored<Event> own = std::move(stored.at(history.node));
      history.merge(own.rows);
      if (own.is_cut) cut.push_back(history.node);
      if (own.since != WallTime{})
        history.since =
            history.since == WallTime{} ? own.since : std::min(history.since, own.since);
    }
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

History ask_own_daemon() { return ask_daemon({{"op", "health"}}).get<History>(); }

std::string observe(History& history, const Config& config, const std::string& sysfs,
                    bool asks_manager) {
  if (history.node.empty()) history.node = own_name(config);
  const Moment moment{.now = now(), .planned = history.reset_planned};
  track_states(history, read_ports(sysfs), {}, config.for_node(history.node).ports, moment);
  std::string why_not;
  for (auto& port : history.ports) {
    if (!asks_manager || !port.port.active() || !port.port.on_fabric()) continue;
    ManagerSurvey survey = survey_managers(sysfs, port.port, why_not);
    // For a user who may not ask, the daemon's last answer stands.
    if (survey.answers) track_survey(history, port, std::move(survey), moment.now.wall);
    if (port.survey.answers) why_not.clear();
  }
  track_readings(history, Sampler(sysfs).read(history), config.settings.health, moment);
  return why_not;
}

bool report_silent(const Gathered& gathered) {
  std::map<std::string, Names> by_cause;
  for (const auto& [node, cause] : gathered.silent) by_cause[cause].push_back(node);
  for (const auto& [cause, nodes] : by_cause) {
    log("no answer from sharediod on {}: {}", compress_hostlist(nodes), cause);
  }
  return by_cause.empty();
}

}  // namespace sharedio
