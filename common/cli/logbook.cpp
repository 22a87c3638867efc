#include "common/cli/logbook.h"

#include <fmt/core.h>

#include <unordered_set>

#include "common/arguments/command.h"
#include "common/cli/registry.h"
#include "common/controller/unsent.h"
#include "common/os/machine.h"
#include "common/runner/perform.h"

namespace sharedio {
namespace {

constexpr std::size_t max_logged_text = 400;

}  // namespace

Logbook::Logbook(const Names& nodes, const std::string& action, const std::string& reason,
                 bool dry_run) {
  if (dry_run || config().settings.controller.host.empty()) return;
  const Now time = now();
  // It sorts the commands of one second.
  const Entry blank{.id = fmt::format("{:013}.{}", time.uptime.count(), new_claim_id()),
                    .time = time.wall,
                    .action = action,
                    .user = user_name(),
                    .reason = printable(reason, max_logged_text),
                    .result = "waiting"};
  const std::unordered_set<std::string> named(nodes.begin(), nodes.end());
  for (const auto& tray : adapter_groups(config().trays_of(nodes), nodes)) {
    Entry entry = blank;
    for (const auto& node : tray.nodes()) {
      if (named.contains(node)) entry.nodes.push_back(node);
      places_[node] = entries_.size();
    }
    entries_.push_back(std::move(entry));
  }
  is_unsent_.assign(entries_.size(), true);
}

void Logbook::name_roll(const std::string& name, const std::string& owner) {
  for (auto& entry : entries_) std::tie(entry.roll, entry.user) = std::tie(name, owner);
}

int Logbook::during(const std::function<int()>& work) {
  const auto conclude = [&](const std::string& result) {
    note(result, true);
    send();
  };
  send();
  try {
    const int status = work();
    conclude(status == exit_ok ? "done" : "not finished");
    return status;
  } catch (const std::exception& error) {
    conclude(fmt::format("failed: {}", error.what()));
    throw;
  }
}

void Logbook::change(std::size_t index, const std::function<void(Entry&)>& changer) {
  Entry& entry = entries_[index];
  if (entry.ended != WallTime{}) return;
  const Entry before = entry;
  changer(entry);
  if (entry != before) is_unsent_[index] = true;
}

void Logbook::note(const std::string& node, const std::string& result, bool ends) {
  if (!places_.contains(node)) return;
  change(places_.at(node), [&](Entry& entry) {
    entry.result = printable(result, max_logged_text);
    if (ends) entry.ended = now().wall;
  });
}

void Logbook::note(const std::string& result, bool ends) {
  for (const auto& entry : entries_) note(entry.nodes.front(), result, ends);
}

void Logbook::note_job(const Job& job, bool is_killed) {
  for (const auto& node : job.nodes) {
    if (!places_.contains(node)) continue;
    change(places_.at(node), [&](Entry& entry) {
      sharedio::note_job(is_killed ? entry.hit : entry.waited_for, job.id, job.user);
    });
  }
}

void Logbook::send() {
  std::vector<Entry> changed;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (!is_unsent_[i]) continue;
    is_unsent_[i] = false;
    ++entries_[i].revision;
    changed.push_back(entries_[i]);
  }
  if (!changed.empty()) deliver_entries(config().settings, std::move(changed));
}

void log_deed(const Names& nodes, const std::string& action, const std::string& reason,
              const std::string& result) {
  Logbook book(nodes, action, reason, false);
  book.note(result, true);
  book.send();
}

}  // namespace sharedio
