#include "daemon/sharedioctld/desk.h"

#include <fmt/core.h>

#include "common/controller/known_rolls.h"
#include "common/controller/roll_store.h"
#include "common/core/hostlist.h"
#include "common/ipc/socket.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

// A full history and a full diary pass at once. After that, a node fills the disk by at most
// 17,280 rows a day.
constexpr Callers::Allowance node_allowance{.burst = 2000, .per_second = 0.2};
// A roll of the whole cluster.
constexpr Callers::Allowance command_allowance{.burst = 200'000, .per_second = 20};
// munge takes a reply of about 760 KiB.
constexpr std::size_t rows_room = 300'000;
constexpr std::size_t max_id_size = 64;
constexpr std::size_t max_problems = 500;

struct Visit {
  const Desk& desk;
  const Fleet& fleet;
  const Json& request;
  const Visitor& visitor;

  bool is_privileged() const { return visitor.uid == 0 || visitor.uid == fleet.slurm_user; }
  Span span() const {
    return {request.value("since", WallTime{}), request.value("until", WallTime{}),
            request.value("roll", "")};
  }
};

void require_root(const Visit& visit) {
  if (visit.visitor.uid != 0) throw std::runtime_error("only root may do that");
}

void require_node_access(const Visit& visit) {
  if (!visit.fleet.private_nodes || visit.is_privileged()) return;
  throw std::runtime_error(visit.fleet.addresses
                               ? "Slurm's PrivateData hides the nodes from you"
                               : "until Slurm has told its PrivateData, only root may ask");
}

void check_key(const std::string& id, WallTime time) {
  if (id.empty() || id.size() > max_id_size || time < WallTime{} ||
      time > WallTime(std::chrono::seconds(UINT32_MAX)))
    throw std::runtime_error("a row needs a short id, and a time");
}

void check_name(const std::string& node) {
  if (!is_node_name(node))
    throw std::runtime_error(fmt::format("'{}' is no node's name", printable(node, 70)));
}

// The node that the request says it is from, if it has come from that node's NodeAddr.
std::string sender(const Visit& visit) {
  require_root(visit);
  auto node = visit.request.at("node").get<std::string>();
  check_name(node);
  const auto& addresses = visit.fleet.addresses;
  if (addresses && !addresses->contains(node))
    throw std::runtime_error(node + " is not a node in Slurm");
  const std::string& address =
      addresses && !addresses->at(node).empty() ? addresses->at(node) : node;
  if (visit.desk.callers.is_at(address, visit.visitor.address)) return node;
  throw std::runtime_error(
      fmt::format("{} has the NodeAddr {}, but this comes from {}. ControllerHost must be on the "
                  "network of the NodeAddr",
                  node, printable(address), visit.visitor.address));
}

Json recall(const Visit& visit) {
  return visit.desk.store.recall(sender(visit), now().wall - visit.fleet.settings.health.flap_time);
}

Json report(const Visit& visit) {
  Report report{.node = sender(visit)};
  const Json& request = visit.request;
  const auto rows = request.at("entries").size() + request.at("events").size();
  // Long rows count as several.
  const std::size_t weight = std::max(rows, json_text(request).size() / 1000);
  visit.desk.callers.charge(report.node, weight, node_allowance, now().uptime);
  request.at("entries").get_to(report.entries);
  request.at("events").get_to(report.events);
  request.at("keepsake").get_to(report.keepsake);
  for (const auto& event : report.events) check_key(event.id, event.time);
  for (auto& entry : report.entries) {
    check_key(entry.id, entry.time);
    entry.nodes = {report.node};
    entry.from = report.node;
    entry.user = entry.uid ? user_name(*entry.uid) : "";
  }
  return {{"repaired", visit.desk.store.put(report, now().wall)}};
}

Json entries(const Visit& visit) {
  require_root(visit);
  auto given = visit.request.at("entries").get<std::vector<Entry>>();
  visit.desk.callers.charge("commands from " + visit.visitor.address, given.size(),
                            command_allowance, now().uptime);
  take_entries(visit.desk.store, std::move(given), visit.visitor.address);
  return Json::object();
}

Json clear(const Visit& visit) {
  require_root(visit);
  visit.desk.store.note_repair(
      visit.request.at("nodes").get<Names>(),
      std::min(visit.request.at("time").get<WallTime>(), now().wall + 5min));
  return Json::object();
}

// An event's jobs have no owner that we know of.
void hide_jobs(Json& row, const std::string& user) {
  if (row.contains("jobs")) row["jobs"] = Json::array();
  for (const char* key : {"asked_by", "waited_for", "hit"}) {
    if (row.contains(key))
      std::erase_if(row[key].get_ref<Json::array_t&>(),
                    [&](const Json& job) { return job.at("user") != user; });
  }
}

template <Table table>
Json rows(const Visit& visit) {
  require_node_access(visit);
  const bool hides = visit.fleet.private_jobs && !visit.is_privileged();
  const std::string user = hides ? user_name(visit.visitor.uid) : "";
  const WallTime horizon = now().wall - visit.fleet.settings.controller.keep_time;
  Json nodes = Json::array();
  std::size_t size = 0;
  for (const auto& node : visit.request.at("nodes").get<Names>()) {
    if (size >= rows_room || nodes.size() == max_nodes_per_query) break;
    const auto stored = visit.desk.store.rows(table, node, visit.span(), rows_room);
    Json listed = Json::array();
    for (const auto& body : stored.rows) {
      size += body.size();
      Json& row = listed.emplace_back(parse_json_object(body));
      if (hides) hide_jobs(row, user);
      // With its id, anyone who may write could replace an entry.
      if (table == Table::entries) row.erase("id");
    }
    nodes.push_back(
        {{"rows", std::move(listed)},
         {"since", stored.since == WallTime{} ? WallTime{} : std::max(stored.since, horizon)},
         {"is_cut", stored.is_cut}});
  }
  return {{"nodes", std::move(nodes)}};
}

Json logged_nodes(const Visit& visit) {
  require_node_access(visit);
  return {{"nodes", compress_hostlist(visit.desk.store.logged_nodes(visit.span()))}};
}

// Those that leave a tray unprotected, or are the controller's own. A command sees the rest in
// Slurm.
Json problems(const Visit& visit) {
  require_node_access(visit);
  const auto verdicts = visit.desk.verdicts.get();
  std::map<std::string, std::pair<const Problem*, Names>> alike;
  for (const auto& [key, problem] : verdicts->problems) {
    if (!problem.confirmed || problem.is_trouble) continue;
    auto& [first, nodes] = alike[problem.code + (alike.size() < max_problems ? problem.seen : "")];
    if (first == nullptr) first = &problem;
    std::ranges::copy(problem.nodes, std::back_inserter(nodes));
  }
  Json listed = Json::array();
  for (const auto& [key, group] : alike) {
    Json& problem = listed.emplace_back(*group.first);
    problem["nodes"] = Names();
    problem["list"] = compress_hostlist(group.second);
  }
  return {{"problems", std::move(listed)}, {"time", verdicts->time}};
}

Json rolls(const Visit& visit) {
  require_node_access(visit);
  return {{"rolls", stored_rolls(visit.fleet.settings)}};
}

// What a tray waits for names jobs, and the steps and their output are root's own business.
Json roll(const Visit& visit) {
  require_node_access(visit);
  const RollStore store(visit.fleet.settings, visit.request.at("name").get<std::string>());
  if (!store.exists()) return {{"roll", nullptr}};
  Json report = store.report(true);
  if (visit.visitor.uid != 0) report["options"]["steps"] = "";
  // That many trays with all their words would not fit into a reply.
  const bool is_large = report["trays"].size() > max_problems;
  for (auto& tray : report["trays"]) {
    const bool has_failed = tray["state"] == "failed" || tray["state"] == "skipped";
    if (is_large && !has_failed) tray = {{"host", tray["host"]}, {"state", tray["state"]}};
    if (visit.visitor.uid == 0) continue;
    for (const char* own : {"detail", "last_lines"}) tray.erase(own);
  }
  return {{"roll", std::move(report)}};
}

Json leaves(const Visit& visit) {
  require_node_access(visit);
  const auto known = visit.desk.leaves.get();
  Json found = Json::object();
  for (const auto& node : expand_hostlist(visit.request.at("nodes").get<std::string>())) {
    if (known->contains(node)) found[node] = known->at(node);
  }
  return {{"leaves", std::move(found)}};
}

constexpr std::pair<std::string_view, Json (*)(const Visit&)> operations[] = {
    {"recall", recall},
    {"report", report},
    {"entries", entries},
    {"clear", clear},
    {"log", rows<Table::entries>},
    {"events", rows<Table::events>},
    {"logged_nodes", logged_nodes},
    {"problems", problems},
    {"rolls", rolls},
    {"roll", roll},
    {"leaves", leaves},
};

}  // namespace

void take_entries(Store& store, std::vector<Entry> entries, const std::string& from) {
  for (auto& entry : entries) {
    check_key(entry.id, entry.time);
    if (entry.nodes.empty()) throw std::runtime_error("an entry needs its nodes");
    std::ranges::for_each(entry.nodes, check_name);
    // So that it can take the place of no daemon's entry.
    entry.id = "~" + entry.id;
    entry.from = from;
  }
  store.put(entries);
}

Json answer(const Desk& desk, const Json& request, const Visitor& visitor) {
  Json reply;
  try {
    const auto name = request.at("op").get<std::string>();
    const auto* operation =
        std::ranges::find_if(operations, [&](auto& known) { return known.first == name; });
    if (operation == std::end(operations))
      throw std::runtime_error(fmt::format("unknown op '{}'", printable(name, 40)));
    const auto fleet = desk.fleet.get();
    reply = operation->second({desk, *fleet, request, visitor});
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}};
  }
  reply["version"] = message_version;
  return reply;
}

}  // namespace sharedio
