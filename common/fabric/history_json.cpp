#include "common/fabric/history_json.h"

#include "common/ipc/facts_json.h"
#include "common/ipc/socket.h"
#include "common/os/file.h"
#include "common/os/log.h"

namespace sharedio {
namespace {

template <typename Enum>
Enum enum_named(const Json& name, Enum last) {
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (name == name_of(static_cast<Enum>(i))) return static_cast<Enum>(i);
  }
  throw std::runtime_error("unknown name " + printable(json_text(name), 40));
}

}  // namespace

#define MEMBERS(each, ...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(each, __VA_ARGS__))
#define DROP_MEMBERS \
  planned, failover, partner_reboot, down_for, celsius, traffic_gbps, errors, jobs
#define HISTORY_MEMBERS                                                                            \
  node, boot, sampled, ports, events, partners, fault, faulty_port, last_trouble, cleared,         \
      reset_planned, silent_partners, started, launch_checks, counted, since, repaired, took_link, \
      recalled

void to_json(Json& out, const Event& value) {
  MEMBERS(SHAREDIO_JSON_MEMBER_OUT, time, port, text, id)
  out["kind"] = name_of(value.kind);
  if (value.kind != EventKind::drop) return;
  MEMBERS(SHAREDIO_JSON_MEMBER_OUT, DROP_MEMBERS)
}

void from_json(const Json& in, Event& value) {
  MEMBERS(SHAREDIO_JSON_MEMBER_IN, time, port, text, id, DROP_MEMBERS)
  value.kind = enum_named(in.at("kind"), EventKind::fit);
}

SHAREDIO_JSON(Manager, guid, lid, priority, master, description)
SHAREDIO_JSON(ManagerSurvey, answers, managers)
SHAREDIO_JSON(ErrorSample, time, errors, with_drop)
SHAREDIO_JSON(PartnerSeen, node, boot, heard)
SHAREDIO_JSON(PortHistory, port, used, celsius, traffic_gbps, best_gbps, errors, survey, drops,
              planned_drops, failovers, samples, hot_samples, sampled, manager_lid, manager_guid,
              hot, excused, dropped, unseen_drops)

void to_json(Json& out, const History& value) {
  MEMBERS(SHAREDIO_JSON_MEMBER_OUT, HISTORY_MEMBERS)
  out["standing"] = name_of(value.standing);
}

void from_json(const Json& in, History& value) {
  MEMBERS(SHAREDIO_JSON_MEMBER_IN, HISTORY_MEMBERS)
  value.standing = enum_named(in.at("standing"), Standing::withheld);
}

History load_history(const std::string& path, const std::string& boot) {
  try {
    if (std::filesystem::exists(path)) {
      auto history = parse_json_object(read_file(path, max_reply_size)).get<History>();
      // 0.1.0 has given them none.
      for (std::size_t i = 0; i < history.events.size(); ++i) {
        if (history.events[i].id.empty()) history.events[i].id = fmt::format("{:06}", i);
      }
      if (history.since == WallTime{} && !history.events.empty())
        history.since = history.events.front().time;
      if (history.boot == boot) return history;
      return {.node = history.node,
              .events = std::move(history.events),
              .since = history.since,
              .repaired = history.repaired,
              .took_link = history.took_link};
    }
  } catch (const std::exception& error) {
    log("ignoring {}: {}", path, error.what());
  }
  return {};
}

void save_history(const std::string& path, const History& history) {
  replace_file(path, json_text(history) + "\n");
}

}  // namespace sharedio
