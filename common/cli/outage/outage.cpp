#include "common/cli/outage/outage.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/cli/changing.h"
#include "common/cli/outage/pulse.h"
#include "common/cli/registry.h"
#include "common/core/drain.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/core/occupancy.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/runner/patience.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr Duration first_pause = 100ms;
constexpr Duration longest_pause = 2s;
// For the jobs that --force has killed: the default of KillWait, and 10 s for their epilogs. On a
// dead node a job is COMPLETING for minutes.
constexpr Duration epilog_patience = 40s;

// Throws unless the claim may begin. A guard admits only a service.
void check_trays(const ClaimRunner& runner, const SlurmView& view) {
  const NodeIndex nodes = index_nodes(view);
  for (const auto& name : runner.nodes_to_read()) {
    if (!nodes.contains(name) || runner.claim().kind == ClaimKind::service) continue;
    const Node& node = *nodes.at(name);
    Claims guards = without_lapsed(node.claims, now().wall);
    std::erase_if(guards, [](const Claim& claim) { return claim.kind != ClaimKind::guard; });
    auto guard = claimed_record(node, guards);
    // A guard of 0.1.0 has only its record.
    if (const auto own = record_of(node); own && own->claim.empty() && own->cause == Cause::guard &&
                                          !has_lapsed(own->until, now().wall)) {
      guard = own;
    }
    if (guard) {
      // It is not this command that has failed.
      if (guard->stage == Stage::failed) guard->text.erase(0, guard->text.find(' ') + 1);
      throw std::runtime_error(fmt::format(
          "{}. If that is over: sharedio service end --keep-repair {}", guard->text, name));
    }
  }
}

bool may_have_flash(const SlurmView& view, const Pulses& guards) {
  return std::ranges::any_of(view.nodes, [&](const Node& node) {
    return std::ranges::any_of(node.claims, [&](const Claim& claim) {
      return claim.kind == ClaimKind::guard && !guards.is_idle(claim);
    });
  });
}

// The roll starts no further step there, since it sees our claim.
Names hosts_that_run_a_step(const SlurmView& view) {
  Names hosts;
  for (const auto& node : view.nodes) {
    if (std::ranges::any_of(node.claims, &Claim::runs_step)) hosts.push_back(node.name);
  }
  return hosts;
}

// Says what else the admin of a repair should know of the tray.
void take_over(const ClaimRunner& runner, const SlurmView& view) {
  const auto replaced = runner.supersede(view);
  if (runner.claim().kind != ClaimKind::service) return;
  for (const auto& text : replaced) {
    if (text != runner.claim().text) say("This replaces: " + printable(text));
  }
  for (const auto& node : view.nodes) {
    const auto own = record_of(node);
    if (node.has_reboot() || (own && own->cause == Cause::request && own->stage != Stage::failed)) {
      say(node.name + " also has a reboot, which goes ahead. Any boot serves it.");
    }
  }
}

class Wait {
 public:
  Wait(ClaimRunner& runner, const OutageOptions& options, Logbook& book)
      : runner_(runner), options_(options), book_(book) {}

  Taken run() {
    Uptime last_answer = never;
    while (!interrupted()) {
      try {
        if (const auto result = until_written([this] { return round(); })) return *result;
        last_answer = now().uptime;
      } catch (const InputError&) {
        throw;
      } catch (const std::exception& error) {
        // Once the claim has begun, it outlasts a restart of slurmctld.
        const bool gives_up = last_answer == never || options_.force || has_run_out() ||
                              now().uptime > last_answer + slurm_patience;
        if (gives_up) throw;
        say_once(fmt::format("Waiting: {}", error.what()));
        pause_for(slurm_retry);
      }
    }
    return Taken::not_yet;
  }

 private:
  bool has_run_out() const {
    const std::chrono::duration<double> waited = now().uptime - start_;
    return options_.timeout && waited.count() >= *options_.timeout;
  }

  void say_once(const std::string& line) {
    if (said_.insert(line).second) say(line);
  }

  // Nothing if there is to be another.
  std::optional<Taken> round() {
    const bool reads_jobs = !runner_.waits();
    const SlurmView view = read_slurm({.nodes = runner_.nodes_to_read(),
                                       .jobs = reads_jobs,
                                       .job_ids = watched_,
                                       .settings = true});
    if (runner_.claim().n == 0) check_trays(runner_, view);
    if (const Names hosts = runner_.withdrawn_on(view); !hosts.empty()) {
      say("Somebody has ended the repair of " + compress_hostlist(whole_trays(hosts)) + ".");
      return Taken::withdrawn;
    }
    if (options_.dry_run) apply_changes(runner_.plan(view), true);
    // Jobs count only as read after the drain.
    const bool drained = !options_.dry_run && runner_.hold(view);
    const bool was_watching = watched_.has_value();
    const bool has_jobs = note_jobs(view.jobs.value_or(std::vector<Job>()));
    if (options_.dry_run) return Taken::not_yet;
    if (was_watching && !has_jobs) return std::nullopt;

    const bool empty =
        drained && !has_jobs && std::ranges::none_of(view.nodes, [&](const Node& node) {
          return runner_.holds(node.name) &&
                 (node.allocated || (node.completing && awaits_epilogs()));
        });
    const bool acts = runner_.seal(view, empty);
    for (const auto& obstacle : runner_.obstacles()) say_once("Waiting: " + obstacle);
    if (const Names old = runner_.old_hosts(); !old.empty()) {
      say_once(compress_hostlist(old) +
               " runs sharediod 0.1.0, so its tray has only that release's protection. Resume none "
               "of its nodes.");
    }
    if (acts)
      return reads_jobs ? outlast_flash(runner_.sealer().with_stored_claims(view)) : std::nullopt;
    const bool is_busy = has_jobs || (drained && !empty);
    if (has_run_out() && (is_busy || (runner_.waits() && !runner_.obstacles().empty())))
      return Taken::not_yet;
    pause_ = is_busy || runner_.waits() ? std::min(pause_ * 2, longest_pause) : first_pause;
    pause_for(pause_);
    return std::nullopt;
  }

  bool awaits_epilogs() const {
    return !options_.force || now().uptime < last_kill_ + epilog_patience;
  }

  // Names or kills the jobs in the way. While the one that may run longest is there, no other need
  // be read.
  bool note_jobs(std::vector<Job> jobs) {
    std::erase_if(jobs, [&](const Job& job) {
      return std::ranges::none_of(job.nodes, [&](auto& node) { return runner_.holds(node); });
    });
    std::erase_if(jobs, [&](const Job& job) {
      const bool is_dead = job.state == JobState::completing && !awaits_epilogs();
      if (is_dead) say_once("Not waiting any longer for " + describe(job));
      return is_dead;
    });
    watched_.reset();
    if (jobs.empty()) return false;
    if (!options_.force) watched_ = std::vector{std::ranges::min(jobs, ends_later).id};
    std::erase_if(jobs, [&](const Job& job) { return !reported_.insert(job.id).second; });
    if (options_.force) kill_jobs(jobs, options_.dry_run);
    if (!jobs.empty()) last_kill_ = now().uptime;
    for (const auto& job : jobs)
      book_.note_job(job, options_.force && job.state != JobState::completing);
    book_.send();
    for (const auto& job : options_.force ? std::vector<Job>() : jobs) {
      say((options_.dry_run ? "Would wait for " : "Waiting for ") + describe(job));
    }
    return true;
  }

  // A tray must be neither pulled nor switched off in the middle of a flash.
  std::optional<Taken> outlast_flash(const SlurmView& view) {
    if (const Names hosts = hosts_that_run_a_step(view); !hosts.empty() && !options_.force) {
      say_once("Waiting: a step of a roll still runs on " + compress_hostlist(hosts));
      pause_for(longest_pause);
      return has_run_out() ? std::optional(Taken::not_yet) : std::nullopt;
    }
    if (runner_.claim().kind == ClaimKind::guard || options_.force ||
        !may_have_flash(view, guards_)) {
      take_over(runner_, view);
      return Taken::out;
    }
    with_pulse(runner_, [this, nodes = runner_.nodes_to_read()] {
      do {
        guards_ = take_pulses(nodes, {ClaimKind::guard});
        if (guards_.live.empty()) return;
        say_once("Waiting: a guard's command still runs on " + guards_.where());
      } while (!interrupted() && !has_run_out());
    });
    return guards_.live.empty() ? std::nullopt : std::optional(Taken::not_yet);
  }

  ClaimRunner& runner_;
  const OutageOptions& options_;
  Logbook& book_;
  Uptime start_ = now().uptime;
  Uptime last_kill_ = start_;
  Duration pause_ = first_pause;
  std::optional<std::vector<JobId>> watched_;
  std::set<JobId> reported_;
  std::set<std::string> said_;
  Pulses guards_;
};

}  // namespace

void OutageOptions::add_to(Command& command) {
  command.add("--reason", reason, "Why, for sinfo -R (service start needs it)");
  command.add("--force", force, "Kill the jobs in the way, after listing them; needs --reason");
  command.add("--timeout", timeout, "Seconds to wait for the jobs (default: as long as it takes)");
  command.add("--dry-run", dry_run, "Say what would be done");
}

void OutageOptions::check() const {
  if (force && trim(reason).empty()) throw InputError("--force kills jobs, and needs --reason");
  if (!dry_run) require_enforce_mode();
}

Names whole_trays(const Names& nodes) { return nodes_of(config().trays_of(nodes)); }

std::string by_whom(const std::string& reason) {
  return fmt::format("by {}{}{}", without_slurms_marks(user_name()), reason.empty() ? "" : ": ",
                     printable(without_slurms_marks(reason), max_reason));
}

void begin_taking_out(ClaimRunner& runner, const OutageOptions& options) {
  until_written([&] {
    const SlurmView view = read_slurm({.nodes = runner.nodes_to_read()});
    check_trays(runner, view);
    if (options.dry_run) return apply_changes(runner.plan(view), true);
    runner.hold(view);
    take_over(runner, view);
  });
}

Taken take_out(ClaimRunner& runner, const OutageOptions& options, Logbook& book) {
  return Wait(runner, options, book).run();
}

}  // namespace sharedio
