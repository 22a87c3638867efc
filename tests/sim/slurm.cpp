// What Slurm does by itself: its background loop, and the life of a job.
#include <algorithm>

#include "common/arguments/command.h"
#include "common/runner/controller_gate.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

constexpr std::chrono::seconds ping_patience = 10s;
constexpr std::chrono::seconds registration_interval = 5min;
constexpr Duration save_delay = 4s;  // And up to a second until the loop comes round.

std::string describe(const Node& node, Tracing tracing) {
  const bool is_full = tracing == Tracing::full;
  std::string text = flags_of(node, is_full);
  if (is_full) text += " " + format_comment({.hold = node.hold, .claims = node.claims});
  for (const auto& claim : is_full ? Claims() : node.claims) {
    if (claim.sealed()) text += fmt::format(" sealed:{}", name_of(claim.kind));
  }
  const auto shown =
      node.reason.substr(0, is_full ? std::string::npos : node.reason.find(" [sio1"));
  return shown.empty() ? text : fmt::format("{} \"{}\"", text, shown);
}

}  // namespace

void World::trace_nodes() {
  for (int node = 0; node < size() && tracing_ != Tracing::none; ++node) {
    const std::string text = describe(slurm.nodes[node], tracing_);
    if (std::exchange(shown_[node], text) != text) tell_story("{} = {}", name(node), text);
  }
}

void World::after_change(Actor actor) {
  at_each_change();
  trace_nodes();
  for (const JobId job : std::exchange(slurm.killed, {})) {
    tell_story("job {} is killed or requeued", job);
    if (actor == Actor::us) referee.on_kill_by_us(job);
    end_ranks(job);
  }
  save_due_ = std::min(save_due_, clock.now() + dice.between(0s, save_delay));
  // The scheduler may run between any two requests.
  if (dice.one_in(3)) schedule_jobs();
}

void World::stop_controller(bool cleanly) {
  if (cleanly) slurm.save();
  slurm.up = false;
}

void World::start_controller() {
  note("slurmctld starts");
  const auto before = slurm.nodes;
  slurm.restart();
  referee.on_restart(before);
  after_change(Actor::slurm);
}

void World::register_node(int node) {
  Machine& machine = machines[node];
  NodeRecord& record = slurm.nodes[node];
  const Node before = record;
  const bool is_new = std::exchange(machine.must_register, false);
  slurm.register_node(record, now_on(node).booted(), machine.slurmd_start, !machine.lacks_memory);
  if (is_new) note("{}: registers", name(node));
  referee.on_slurms_move(node, before);
  after_change(Actor::slurm);
}

void World::send_reboots(const Names& nodes) {
  if (slurm.settings.reboot_from_controller && !nodes.empty()) {
    start_program({"sharedio-reboot"}, on_controller, [=] {
      const auto by = RebootBy::controller_reboot_command;
      return gate_from_controller("", nodes, {}, by) ? exit_ok : exit_fault;
    });
    return;
  }
  for (const auto& target : nodes) {
    const int node = index_of(target);
    Machine& machine = machines[node];
    if (machine.slurmd && !loses_message()) {
      machine.gates.push_back(clock.start(run_gate(node), dice.between(5ms, 100ms)));
    } else {
      note("{}: Slurm's reboot does not arrive", target);
      referee.on_reboot_lost(node);
    }
  }
}

// Whether the node is to be sent a reboot.
bool World::tend_node(int node) {
  NodeRecord& record = slurm.nodes[node];
  const Machine& machine = machines[node];
  const bool is_watched = !record.boot_awaited() && !record.powered_down;
  const bool pinged = is_watched && (record.not_responding || record.boot_time == WallTime{} ||
                                     record.last_response + registration_interval < clock.wall());
  if (machine.slurmd && (machine.must_register || pinged)) register_node(node);
  if (machine.slurmd) last_ping_[node] = clock.wall();
  if (is_watched && machine.stays_off && last_ping_[node] + ping_patience < clock.wall())
    record.not_responding = true;
  const WallTime heard =
      std::max({last_ping_[node], record.last_response, slurm.settings.controller_started});
  const bool is_lost =
      is_watched && !record.down && !record.invalid && heard + slurmd_timeout_ < clock.wall();
  if (!is_lost && !record.reboot_requested && !record.boot_awaited()) return false;
  const Node before = record;
  bool issued = false;
  if (is_lost) {
    slurm.give_up_pinging(record);
  } else {
    issued = slurm.issue_reboot(record);
    if (!issued && !slurm.time_out(record)) return false;
  }
  referee.on_slurms_move(node, before);
  after_change(Actor::slurm);
  return issued;
}

Task World::run_controller() {
  for (;;) {
    if (slurm.up) {
      Names issued;
      for (int node = 0; node < size(); ++node) {
        if (tend_node(node)) issued.push_back(name(node));
      }
      send_reboots(issued);
      schedule_jobs();
      if (slurm.settings.power_saving) save_power();
      if (clock.now() >= save_due_) {
        slurm.save();
        save_due_ = never;
      }
    }
    co_await clock.sleep(1s);
  }
}

JobRecord& World::new_job() {
  JobRecord& job = slurm.jobs[++last_job_];
  job.id = last_job_;
  job.user = "alice";
  job.state = JobState::pending;
  job.length = dice.one_in(config.settings.backfill ? 4 : 20) ? 40s : dice.between(1s, 9s);
  return job;
}

void World::schedule_jobs() {
  const auto is_free = [&](const std::string& name) {
    const NodeRecord& node = slurm.find(name);
    return slurm.is_free(node) && (node.powered_down || machines[index_of(name)].slurmd);
  };
  for (auto& [id, job] : slurm.jobs) {
    const bool waits = job.state == JobState::pending && job.eligible <= clock.wall();
    if (waits && std::ranges::all_of(job.nodes, is_free) && slurm.fits(job)) allocate(job);
  }
  for (int node = 0; job_odds != 0 && node < size(); ++node) {
    if (!dice.one_in(job_odds) || !is_free(name(node))) continue;
    JobRecord& job = new_job();
    job.nodes = {name(node)};
    const int other = dice.below(3L * size());
    if (other < size() && other != node && is_free(name(other))) job.nodes.push_back(name(other));
    slurm.fits(job) ? allocate(job) : slurm.remove(job.id);
  }
}

void World::allocate(JobRecord& job) {
  slurm.allocate(job);
  if (tracing_ != Tracing::none) {
    tell_story("job {} gets {}{}", job.id, join(job.nodes, ","),
               job.wants_reboot ? " to reboot" : "");
    trace_nodes();
  }
  if (job.wants_reboot) {
    for (const auto& node : job.nodes) referee.on_reboot_for_job(index_of(node));
    slurm.settings.power_saving ? run_power_program(job.nodes, true) : send_reboots(job.nodes);
  }
  save_due_ = std::min(save_due_, clock.now() + save_delay);
  clock.start(run_job(job.id, job.run));
}

bool World::is_current(JobId id, int run) const {
  const auto job = slurm.jobs.find(id);
  return job != slurm.jobs.end() && job->second.run == run &&
         job->second.state != JobState::pending;
}

Task World::run_job(JobId id, int run) {
  const auto boots = [&](const std::string& name) {
    return slurm.find(name).powering_up || slurm.find(name).powered_down;
  };
  while (is_current(id, run) && (!slurm.up || std::ranges::any_of(slurm.jobs[id].nodes, boots))) {
    co_await clock.sleep(1s);
  }
  if (!is_current(id, run)) co_return;
  slurm.set_state(id, JobState::running);
  for (const auto& node : slurm.jobs[id].nodes) {
    clock.start(run_rank(id, run, index_of(node)), dice.between(1ms, 100ms));
  }
  co_await clock.sleep(slurm.jobs[id].length);
  if (is_current(id, run) && slurm.up && dice.one_in(6)) {
    note("job {} is suspended", id);
    slurm.set_state(id, JobState::suspended);
    co_await clock.sleep(dice.between(1s, 6s));
  }
  if (!is_current(id, run)) co_return;
  tell_story("job {} ends", id);
  slurm.set_state(id, JobState::completing);
  end_ranks(id);
  do {
    co_await clock.sleep(dice.between(10ms, 500ms));
  } while (!slurm.up);
  slurm.remove(id);
  trace_nodes();
}

// The SPANK prolog.
Task World::run_rank(JobId id, int run, int node) {
  Machine& machine = machines[node];
  const int boot = machine.boots;
  const auto is_wanted = [&] {
    return is_current(id, run) && slurm.jobs[id].state != JobState::completing && machine.slurmd &&
           machine.boots == boot;
  };
  Duration limit = config.settings.launch_wait_time;
  bool has_waited = false;
  for (const Duration start = clock.now(); is_wanted();) {
    Verdict verdict;
    co_await check_launch(node, id, verdict);
    if (!is_wanted()) {
      // Its epilog has come meanwhile.
      tell(node, [&](Agent& agent, Now now) { agent.on_job_end(id, now); });
      co_return;
    }
    if (verdict.ready) {
      tell_story("job {} starts on {}", id, name(node));
      machine.running.insert(id);
      referee.on_start(node);
      co_return;
    }
    if (!std::exchange(has_waited, true))
      tell_story("job {} waits on {}: {}", id, name(node), verdict.why_not);
    if (verdict.awaits_host) limit = slurm.settings.resume_timeout;
    if (clock.now() - start >= limit && slurm.up) {
      tell_story("{} refuses job {}: {}", name(node), id, verdict.why_not);
      machine.cache.refused = clock.wall();
      tell(node, [&](Agent& agent, Now now) { agent.on_refusal(id, now); });
      co_await clock.sleep(dice.between(1ms, 100ms));
      if (!is_wanted() || !slurm.up) co_return;
      const Node before = slurm.nodes[node];
      slurm.fail_prolog(slurm.nodes[node], id);
      referee.on_slurms_move(node, before);
      after_change(Actor::slurm);
      co_return;
    }
    co_await clock.sleep(500ms);
  }
}

// With the SPANK epilog.
void World::end_ranks(JobId id) {
  for (int node = 0; node < size(); ++node) {
    Machine& machine = machines[node];
    machine.running.erase(id);
    if (!machine.agent || !machine.agent->memory().jobs.contains(id)) continue;
    tell(node, [&](Agent& agent, Now now) { agent.on_job_end(id, now); });
  }
}

}  // namespace sharedio::sim
