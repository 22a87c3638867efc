#include "common/cli/reboot/show_roll.h"

#include <fmt/core.h>

#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/controller/known_rolls.h"
#include "common/core/hostlist.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/roll/ledger.h"

namespace sharedio {
namespace {

// Of the trays that only wait or are done.
constexpr std::size_t max_listed_trays = 20;

std::string text_in(const Json& object, const char* key) {
  const Json value = object.value(key, Json());
  return value.is_string() ? value.get<std::string>() : "";
}

std::string time_in(const Json& object, const char* key) {
  const auto time = object.value(key, WallTime{});
  return time == WallTime{} ? "" : local_time(time);
}

std::string counts_in(const Json& roll) {
  Names parts;
  for (const auto& [state, count] : roll.value("counts", std::map<std::string, std::size_t>()))
    parts.push_back(fmt::format("{} {}", count, state));
  return join(parts, ", ");
}

// Those without a name, and those that another machine has, show only in Slurm.
void add_ledgers(Json& rolls, const SlurmView& view) {
  for (const auto& reservation : view.reservations.value()) {
    const auto ledger = ledger_in(reservation);
    if (!ledger || std::ranges::any_of(
                       rolls, [&](const Json& roll) { return roll.at("name") == ledger->name; }))
      continue;
    const bool is_driven = ledger->is_driven(now().wall);
    rolls.push_back({{"name", ledger->name.empty() ? Json() : Json(ledger->name)},
                     {"state", is_driven ? "running" : "stopped"},
                     {"driven", is_driven},
                     {"created", ledger->began},
                     {"reason", ledger->reason.empty() ? Json() : Json(ledger->reason)},
                     {"listed", compress_hostlist(reservation.nodes)},
                     {"needs", Names()}});
  }
}

std::string options_in(const Json& options) {
  Names words{text_in(options, "nodes")};
  for (const auto& [option, key] : {std::pair("--steps", "steps_file"),
                                    {"--nextstate", "next_state"},
                                    {"--window", "window"}}) {
    if (!text_in(options, key).empty())
      words.push_back(fmt::format("{} '{}'", option, text_in(options, key)));
  }
  for (const auto& [option, key] : {std::pair("--max-trays", "max_trays"),
                                    {"--canary", "canaries"},
                                    {"--max-failed", "max_failed"}}) {
    if (options.value(key, 0) > 0)
      words.push_back(fmt::format("{} {}", option, options.value(key, 0)));
  }
  for (const auto& share : options.value("shares", Names())) words.push_back("--max-per " + share);
  if (const auto time = time_in(options, "deadline"); !time.empty())
    words.push_back("--deadline " + time);
  for (const auto& [option, key] : {std::pair("--force", "force"),
                                    {"--no-backfill", "no_backfill"},
                                    {"--no-preflight", "no_preflight"},
                                    {"--detach", "detach"}}) {
    if (options.value(key, false)) words.emplace_back(option);
  }
  return join(words, " ");
}

void print_trays(const Json& trays, bool all) {
  std::vector<Names> rows{{"TRAY", "STATE", "STEPS DONE", "TURN BY", "DETAIL"}};
  std::size_t left_out = 0;
  for (const auto& tray : trays) {
    const std::string state = text_in(tray, "state");
    const bool is_quiet = state == "queued" || state == "reserved" || state == "done";
    if (is_quiet && !all && trays.size() > max_listed_trays) {
      ++left_out;
      continue;
    }
    rows.push_back({compress_hostlist(tray.value("nodes", Names{text_in(tray, "host")})), state,
                    tray.contains("steps_done") ? tray["steps_done"].dump() : "",
                    time_in(tray, "turn"), text_in(tray, "detail")});
  }
  if (rows.size() > 1) print_table(rows);
  if (left_out > 0)
    say(fmt::format("--all also lists the {} trays that wait or are done.", left_out));
  for (const auto& tray : trays) {
    const auto lines = tray.value("last_lines", Names());
    if (text_in(tray, "state") != "failed" || lines.empty()) continue;
    say("The end of " + text_in(tray, "output") + ":");
    for (const auto& line : lines) say("    " + line);
  }
}

}  // namespace

int list_rolls(bool json) {
  std::string controller_error;
  std::string slurm_error;
  Json rolls = known_rolls(config().settings, controller_error);
  if (const auto view = read_if_slurm_answers({.reservations = true}, slurm_error))
    add_ledgers(rolls, *view);
  for (const auto& error : {controller_error, slurm_error}) {
    if (!error.empty()) log("some rolls may be missing: {}", error);
  }
  if (json) return print_json({{"version", message_version}, {"rolls", std::move(rolls)}}), exit_ok;
  std::vector<Names> rows{{"NAME", "STATE", "OWNER", "SINCE", "TRAYS", "REASON"}};
  for (const auto& roll : rolls) {
    rows.push_back({text_in(roll, "name"), text_in(roll, "state"), text_in(roll, "owner"),
                    time_in(roll, "created"), counts_in(roll) + text_in(roll, "listed"),
                    text_in(roll, "reason")});
  }
  rolls.empty() ? say("No rolls.") : print_table(rows);
  return exit_ok;
}

int show_roll(const std::string& name, bool all_trays, bool json) {
  Json roll = report_on_roll(config().settings, name);
  roll["version"] = message_version;
  if (json) return print_json(roll), exit_ok;
  const std::string reason = text_in(roll, "reason");
  const std::string why = text_in(roll, "why_stopped");
  say(fmt::format("The roll {} is {}{}. {} started it at {}{}", name, text_in(roll, "state"),
                  why.empty() ? "" : ", since " + why, text_in(roll, "owner"),
                  time_in(roll, "created"), reason.empty() ? "." : ", for: " + reason));
  say("Options: " + options_in(roll.at("options")));
  say("Trays: " + counts_in(roll) + ".");
  if (text_in(roll, "state") == "running") {
    const std::string end = time_in(roll, "expected_end");
    say(end.empty() ? "Its end cannot be foreseen yet."
                    : "By the jobs' limits, it ends by " + end + ".");
  }
  print_trays(roll.at("trays"), all_trays);
  for (const auto& need : roll.at("needs")) say("Needs you: " + need.get<std::string>());
  if (const auto path = text_in(roll, "log"); !path.empty()) say("Its log is " + path);
  return exit_ok;
}

}  // namespace sharedio
