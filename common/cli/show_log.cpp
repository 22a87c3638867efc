// sharedio log
#include <fmt/core.h>

#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/controller/client.h"
#include "common/controller/messages.h"
#include "common/controller/unsent.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/ipc/socket.h"
#include "common/os/calendar.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

constexpr std::chrono::days span_without_nodes{7};

struct LogOptions {
  Names nodes;
  std::string since;
  std::string until;
  std::string roll;
  bool json = false;
};

// A tray's own nodes are known without Slurm, which may be down.
Names trays_named(const Names& words) {
  const Names items = split_selection(words);
  const bool are_listed = std::ranges::all_of(
      items, [](auto& item) { return config().tray_index.contains(lower(item)); });
  return nodes_of(config().trays_of(are_listed ? items : select_nodes(words)));
}

std::string list_jobs(const char* words, const std::vector<LoggedJob>& jobs) {
  Names names;
  for (const auto& [id, user] : jobs)
    names.push_back(user.empty() ? std::to_string(id) : fmt::format("{} ({})", id, user));
  return names.empty()
             ? ""
             : fmt::format("; {} job{} {}", words, names.size() > 1 ? "s" : "", join(names, ", "));
}

std::string outcome_of(const Entry& entry) {
  const auto took = entry.ended - entry.time;
  const std::string after = took < 1s     ? ""
                            : took < 2min ? fmt::format(", after {} s", took / 1s)
                            : took < 2h   ? fmt::format(", after {} min", took / 1min)
                                          : fmt::format(", after {} h", took / 1h);
  return entry.result + after + list_jobs("asked for by", entry.asked_by) +
         list_jobs("waited for", entry.waited_for) + list_jobs("hit", entry.hit);
}

// Trays that have fared alike share a line.
void print_entries(const std::vector<Entry>& entries) {
  if (entries.empty()) return say("No entries.");
  std::vector<Names> rows{{"TIME", "NODES", "ACTION", "USER", "REASON", "RESULT"}};
  std::vector<Names> nodes(1);
  std::map<Names, std::size_t> places;
  for (const auto& entry : entries) {
    const Names row{local_time(entry.time), "", entry.action, entry.user, entry.reason,
                    outcome_of(entry)};
    const auto [place, added] = places.emplace(row, rows.size());
    const bool is_repeat = !added && contains(nodes[place->second], entry.nodes.front());
    if (added || is_repeat) {
      place->second = rows.size();
      rows.push_back(row);
      nodes.emplace_back();
    }
    std::ranges::copy(entry.nodes, std::back_inserter(nodes[place->second]));
  }
  for (std::size_t i = 1; i < rows.size(); ++i) rows[i][1] = compress_hostlist(nodes[i]);
  print_table(rows);
}

int show_log(const LogOptions& options) {
  const WallTime time = now().wall;
  const bool is_broad = options.nodes.empty() && options.roll.empty();
  Span span{.since = is_broad ? time - span_without_nodes : WallTime{}, .roll = options.roll};
  if (!options.since.empty()) span.since = parse_time("--since", options.since, time);
  if (!options.until.empty()) span.until = parse_time("--until", options.until, time);
  if (span.until != WallTime{} && span.until <= span.since && !options.since.empty())
    throw InputError("--until must be later than --since");
  if (span.until != WallTime{} && options.since.empty() && is_broad)
    span.since = span.until - span_without_nodes;
  const Settings& settings = config().settings;
  Names nodes = options.nodes.empty() ? Names() : trays_named(options.nodes);
  try {
    send_unsent(settings, 1h);
  } catch (const std::exception& error) {
    log("some entries of this machine are not in the log yet: {}", error.what());
  }
  if (options.nodes.empty()) nodes = logged_nodes(settings, span);
  std::vector<Entry> entries;
  Names cut;
  WallTime complete{};
  for (auto& [node, stored] : stored_entries(settings, nodes, span)) {
    std::ranges::move(stored.rows, std::back_inserter(entries));
    if (stored.is_cut) cut.push_back(node);
    if (stored.is_cut) complete = std::max(complete, stored.since);
  }
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.time; });
  if (options.json) {
    Json listed = entries;
    for (auto& entry : listed) {
      for (const char* own : {"id", "revision", "uid"}) entry.erase(own);
    }
    print_json({{"version", message_version}, {"entries", std::move(listed)}, {"cut", cut}});
  } else {
    print_entries(entries);
  }
  if (!cut.empty())
    log("{} has older entries: add --until {}", printable(compress_hostlist(cut), 200),
        local_time(complete));
  return exit_ok;
}

const Registration log_command(
    "log", "Show who asked for what, why, what it waited for, and how it ended",
    [](Command command) {
      auto& options = command.options<LogOptions>();
      command.add("nodes", options.nodes,
                  "Host lists, partitions or ALL (default: all, for the last 7 days)");
      command.add("--since", options.since, "Such as 2026-12-25, 2026-12-25T18:40, 90m, 12h or 7d");
      command.add("--until", options.until, "Only what began before that");
      command.add("--roll", options.roll, "Only the roll of that name, with its steps");
      command.add("--json", options.json, "Print JSON");
      command.action([&options] { return show_log(options); });
    });

}  // namespace
}  // namespace sharedio
