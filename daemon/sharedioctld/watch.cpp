#include "daemon/sharedioctld/watch.h"

#include <malloc.h>

#include "common/config/config.h"
#include "common/controller/installation.h"
#include "common/controller/notify_site.h"
#include "common/controller/unsent.h"
#include "common/core/hostlist.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/call.h"
#include "common/partner/signer.h"
#include "common/slurm/slurm.h"
#include "daemon/sharedioctld/desk.h"

namespace sharedio {
namespace {

// A new problem is looked at again after this part of WatchTime.
constexpr int looks_per_round = 12;
constexpr Duration brief_deadline = 2s;
constexpr std::size_t briefs_per_batch = 1024;
constexpr const char* slurm_silent = "slurm-silent";
constexpr const char* cannot_notify = "notify";

void despite_failure(const char* subject, const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    log("{}: {}", subject, error.what());
  }
}

std::string title_of(const Problem& problem) {
  return problem.code +
         (problem.nodes.empty() ? "" : " on " + printable(compress_hostlist(problem.nodes), 200));
}

}  // namespace

Watch::Watch(std::string config_path, Config config, Store& store, Latest<Fleet>& fleet,
             Latest<Verdicts>& verdicts)
    : config_path_(std::move(config_path)),
      store_(store),
      fleet_(fleet),
      verdicts_(verdicts),
      config_(std::move(config)),
      problems_(store.problems()),
      stored_(problems_) {}

void Watch::begin_round() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

void Watch::run() {
  for (Uptime round_due{};;) {
    const Uptime began = now().uptime;
    const bool is_whole = began >= round_due;
    look(is_whole);
    const Duration period = config_.settings.controller.watch_time;
    if (is_whole) round_due = began + period;
    const bool is_unsure = std::ranges::any_of(problems_, [](const auto& entry) {
      return !entry.second.confirmed || entry.second.code == slurm_silent;
    });
    // A round that was blind has to be made up for.
    if (!view_.settings) round_due = {};
    view_ = {};
    ::malloc_trim(0);
    const Duration pause = std::max<Duration>(period / looks_per_round, 1s);
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, is_unsure ? pause : std::max(round_due - now().uptime, pause),
                    [&] { return is_woken_; });
    if (std::exchange(is_woken_, false)) round_due = {};
  }
}

void Watch::look(bool is_whole) {
  if (is_whole) reload();
  std::vector<Problem> found;
  try {
    read_cluster();
    const WallTime asked = now().wall;
    const auto fresh = ask_nodes(nodes_to_ask(is_whole));
    std::vector<Job> jobs;
    const FleetFacts facts{config_, view_, site_, briefs_, silent_, fresh, jobs, asked, now().wall};
    if (const Names nodes = needs_jobs(facts); !nodes.empty())
      jobs = read_slurm({.nodes = nodes, .jobs = true}).jobs.value();
    found = find_problems(facts, problems_);
  } catch (const std::exception& error) {
    // What was wrong before is taken to be so still.
    for (const auto& [key, problem] : problems_) {
      if (problem.confirmed && (problem.unprotects || !problem.nodes.empty()))
        found.push_back(problem);
    }
    view_ = {};
    found.push_back({.code = slurm_silent,
                     .seen = fmt::format("sharedioctld cannot watch the trays: {}", error.what()),
                     .next = "start slurmctld"});
  }
  if (is_whole) despite_failure("tidying up", [&] { tidy(); });
  judge(std::move(found));
  notify();
  if (problems_ != stored_)
    despite_failure("the problems", [&] { store_.put(problems_), stored_ = problems_; });
}

void Watch::reload() {
  try {
    Config fresh = load_config(config_path_);
    const Signer usable(fresh.settings);
    config_ = std::move(fresh);
    config_error_.clear();
  } catch (const std::exception& error) {
    config_error_ = error.what();
  }
  Fleet fleet = *fleet_.get();
  fleet.settings = config_.settings;
  fleet_.set(std::move(fleet));
}

void Watch::read_cluster() {
  view_ = read_slurm({.all_nodes = true, .settings = true});
  site_ = read_site(config_.settings);
  site_.power_saving = view_.settings.value().power_saving;
  const std::string hidden = lower(value_of(site_.keys, "PrivateData"));
  Fleet fleet{.settings = config_.settings,
              .slurm_user = view_.settings.value().slurm_user,
              .private_jobs = contains(hidden, "job"),
              .private_nodes = contains(hidden, "node")};
  auto& addresses = fleet.addresses.emplace(view_.nodes.size());
  for (const auto& node : view_.nodes) addresses.emplace(node.name, node.address);
  std::erase_if(briefs_, [&](const auto& entry) { return !addresses.contains(entry.first); });
  std::erase_if(silent_, [&](const auto& entry) { return !addresses.contains(entry.first); });
  fleet_.set(std::move(fleet));
}

Names Watch::nodes_to_ask(bool is_whole) const {
  std::set<std::string_view> suspects;
  for (const auto& [key, problem] : problems_) {
    if (!problem.confirmed) suspects.insert(problem.nodes.begin(), problem.nodes.end());
  }
  Names nodes;
  for (const auto& node : view_.nodes) {
    if (is_whole || suspects.contains(node.name)) nodes.push_back(node.name);
  }
  return nodes;
}

std::set<std::string> Watch::ask_nodes(const Names& nodes) {
  std::set<std::string> answered;
  const NodeIndex index = index_nodes(view_);
  Names batch;
  SlurmView addresses;
  const auto ask_batch = [&] {
    for (const auto& [node, answer] :
         ask_daemons(config_.settings, batch, addresses, {{"op", "brief"}}, brief_deadline)) {
      const std::string& address = index.at(node)->address;
      if (!answer.reached) {
        numbers_.erase(address);
        silent_[node] = {answer.error, answer.refused};
        continue;
      }
      numbers_[address] = answer.address;
      silent_.erase(node);
      answered.insert(node);
      try {
        briefs_[node] = answer.reply.at("brief").get<Brief>();
      } catch (const std::exception&) {
        briefs_.erase(node);  // 0.1.0 has none.
      }
    }
    batch.clear();
    addresses.nodes.clear();
  };
  for (const auto& name : nodes) {
    const Node& node = *index.at(name);
    // Each would hold up the others until the deadline.
    if (node.powered_down || node.future || node.not_responding) {
      silent_[name] = {"Slurm shows it as off"};
      continue;
    }
    const auto number = numbers_.find(node.address);
    batch.push_back(name);
    addresses.nodes.push_back(
        {.name = name, .address = number != numbers_.end() ? number->second : node.address});
    if (batch.size() == briefs_per_batch) ask_batch();
  }
  ask_batch();
  return answered;
}

void Watch::tidy() {
  store_.expire(now().wall - config_.settings.controller.keep_time);
  take_unsent(config_.settings, 30s, [&](std::vector<Entry> entries) {
    take_entries(store_, std::move(entries), short_hostname());
  });
}

void Watch::judge(std::vector<Problem> found) {
  if (!config_error_.empty()) {
    found.push_back({.code = "config",
                     .seen = config_error_,
                     .next = "mend it: sharedioctld goes by the last good one"});
  }
  // A node that is refused tries again within a minute.
  const Duration recent = 2 * config_.settings.controller.watch_time;
  if (auto failure = store_.failure(now().uptime - recent); !failure.empty()) {
    found.push_back(
        {.code = "store",
         .seen = "sharedioctld cannot store what the nodes report: " + failure,
         .next = "make room on the disk, or stop sharedioctld and restore the database"});
  }
  const Names& pager = config_.settings.controller.notify_command;
  if (!pager.empty() && notify_error_.empty()) notify_error_ = why_not_runnable(pager.front());
  if (!notify_error_.empty()) {
    found.push_back({.code = cannot_notify,
                     .seen = "nobody is notified, since NotifyCommand fails: " +
                             printable(std::exchange(notify_error_, ""), 200),
                     .next = "mend NotifyCommand"});
  }
  const Problems before = std::exchange(problems_, updated(problems_, found, now().wall));
  for (const auto& [key, problem] : problems_) {
    if (problem.confirmed && !before.at(key).confirmed)
      log("{}: {}", title_of(problem), problem.seen);
  }
  for (const auto& [key, problem] : before) {
    if (problem.confirmed && !problems_.contains(key)) log("{} is over", title_of(problem));
  }
  const auto last = verdicts_.get();
  // A blind round does not count, and a first one must not call every tray protected.
  const bool has_seen = view_.settings.has_value();
  const bool knows = has_seen || last->time != WallTime{};
  verdicts_.set({has_seen ? now().wall : last->time, problems_,
                 fleet_metrics(knows ? config_ : Config(), briefs_, silent_, problems_)});
}

// One that fails is called again in the next round.
void Watch::notify() {
  const Settings& settings = config_.settings;
  if (settings.controller.notify_command.empty()) return;
  for (const auto& [problem, keys] : news_in(problems_)) {
    try {
      if (problem.code != cannot_notify) notify_site(settings, problem);
      for (const auto& key : keys) problems_.at(key).notified = true;
    } catch (const std::exception& error) {
      log("NotifyCommand: {}", notify_error_ = error.what());
    }
  }
}

}  // namespace sharedio
