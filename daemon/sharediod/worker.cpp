#include "daemon/sharediod/worker.h"

#include <thread>

#include "common/config/own_name.h"
#include "common/core/hostlist.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/runner/cache.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"
#include "daemon/sharediod/reporter.h"

namespace sharedio {
namespace {

Names describe_action(const Step& step, const Settings& settings) {
  Names lines;
  if (const auto* write = std::get_if<Write>(&step)) {
    for (const auto& change : write->changes) lines.push_back(describe(change));
  } else if (const auto* power = std::get_if<Power>(&step)) {
    lines.push_back((power->on ? "power on " : "power off ") + compress_hostlist(power->nodes));
  } else {
    lines.push_back("run " + join(settings.reboot_command, " "));
  }
  return lines;
}

class Worker {
 public:
  explicit Worker(SharedState& shared) : shared_(shared) { read_journal(); }

  void take_step() {
    const Step step = shared_.await_step();
    Result result;
    try {
      result = carry_out(step);
    } catch (const std::exception& error) {
      result.error = error.what();
    }
    if (result.error != last_error_ && !result.error.empty() && !skipped_ &&
        !result.error.ends_with(overtaken))
      log_line(result.error);
    if (result.view || !result.error.empty()) last_error_ = result.error;
    read_journal();
    shared_.change([&](State& state) {
      log_silence(state, step, result);
      state.agent.done(std::move(result), now());
    });
    watch_reboot_command();
  }

 private:
  void read_journal() {
    if (const auto journal = take_journal(journal_path))
      shared_.change([&](State& state) { state.agent.on_handed_back(*journal, now()); });
  }

  Result carry_out(const Step& step) {
    const Caller caller = shared_.read([](const State& state) {
      return Caller{.node = state.config.node,
                    .settings = state.config.settings,
                    .peer = state.agent.describe(now()),
                    .addresses = state.agent.view()};
    });
    skipped_ = false;
    if (const auto* look = std::get_if<Look>(&step)) return look_up(*look, caller);

    skipped_ = caller.settings.mode == Mode::observe;
    const Names lines = describe_action(step, caller.settings);
    const bool is_retry = lines == last_action_ && (skipped_ || failing_);
    for (const auto& line : is_retry ? Names() : lines)
      log("{}{}", skipped_ ? "observe: would " : "", line);
    last_action_ = lines;
    if (skipped_) return {.error = "Mode=observe"};
    Result result;
    if (const auto* write = std::get_if<Write>(&step)) result = perform(*write);
    if (const auto* power = std::get_if<Power>(&step)) result = perform(*power, caller);
    if (std::holds_alternative<Reset>(step)) {
      flush_reports(shared_, 1s);
      reboot_.emplace(caller.settings.reboot_command);
    }
    failing_ = !result.error.empty();
    return result;
  }

  Result look_up(const Look& look, const Caller& caller) {
    Result result = perform(look, caller);
    if (!result.view) return result;
    const Node* self = result.view->find(caller.node);
    if (self != nullptr && shared_.read([](const State& state) { return state.is_named; }))
      return result;
    // The node's name in Slurm need not be its host name.
    const bool is_given = !caller.settings.node_name.empty() || caller.node == noted_name();
    const std::string name = !is_given         ? slurm_node_name(host_names(), self)
                             : self != nullptr ? self->name
                                               : "";
    if (name.empty()) {
      return {.error = caller.node +
                       " is not a node in Slurm. Add a line with NodeName and NodeHostname to "
                       "sharedio.conf"};
    }
    shared_.change([&](State& state) { take_name(state, name); });
    if (name != caller.node) return {.error = "reading Slurm again as " + name};
    return result;
  }

  static void log_silence(const State& state, const Step& step, const Result& result) {
    const auto* look = std::get_if<Look>(&step);
    for (const auto& name : look != nullptr ? look->peers : Names()) {
      const auto known = state.agent.partners().find(name);
      const bool answered = known != state.agent.partners().end() && known->second.peer;
      if (answered != result.peers.contains(name)) {
        log("{} {}", name, answered ? "does not answer" : "answers");
      }
    }
  }

  // It is never killed: a reboot that has begun must not be cut short.
  void watch_reboot_command() {
    if (!reboot_) return;
    std::thread([&shared = shared_, child = std::move(*reboot_)]() mutable {
      const Outcome outcome = child.wait();
      // The shutdown itself ends it with a signal.
      if (outcome.ok() || outcome.signalled) return;
      const std::string error = "RebootCommand " + outcome.describe();
      log_line(error);
      shared.change([&](State& state) { state.agent.on_reset_failed(error, now()); });
    }).detach();
    reboot_.reset();
  }

  SharedState& shared_;
  std::optional<Child> reboot_;
  Names last_action_;
  std::string last_error_;
  bool skipped_ = false;
  bool failing_ = false;
};

}  // namespace

void work(SharedState& shared) {
  Worker worker(shared);
  for (;;) worker.take_step();
}

}  // namespace sharedio
