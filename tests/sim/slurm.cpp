// What Slurm does by itself: its background loop, and the life of a job.
#include <algorithm>

#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

constexpr Duration launch_wait_time = 4s;
constexpr Duration save_delay = 4s;  // And up to a second until the loop comes round.

std::string describe(const Node& node) {
  const std::pair<bool, const char*> flags[] = {{node.drain, "+DRAIN"},
                                                {node.fail, "+FAIL"},
                                                {node.completing, "+COMPLETING"},
                                                {node.not_responding, "+NOT_RESPONDING"},
                                                {node.reboot_requested, "+REBOOT_REQUESTED"},
                                                {node.reboot_issued, "+REBOOT_ISSUED"},
                                                {node.powering_up, "+POWERING_UP"},
                                                {node.next == NextState::resume, " next=RESUME"},
                                                {node.next == NextState::down, " next=DOWN"}};
  std::string text = node.down ? "DOWN" : node.allocated ? "ALLOCATED" : "IDLE";
  for (const auto& [set, word] : flags) text += set ? word : "";
  if (!node.claims.empty()) text += " " + format_comment({.claims = node.claims});
  return node.reason.empty() ? text : fmt::format("{} \"{}\"", text, node.reason);
}

}  // namespace

void World::trace_nodes() {
  for (int node = 0; node < size(); ++node) {
    const std::string text = describe(slurm.nodes[node]);
    if (std::exchange(shown_[node], text) != text) note("    {} = {}", name(node), text);
  }
}

void World::after_change(Actor actor) {
  if (traced_) trace_nodes();
  for (const JobId job : std::exchange(slurm.killed, {})) {
    note("job {} is killed or requeued", job);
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
  slurm.register_node(record, now_on(node).booted(), machine.slurmd_start);
  if (is_new) note("{}: registers", name(node));
  referee.on_slurms_move(node, before);
  after_change(Actor::slurm);
}

void World::send_reboot(int node) {
  Machine& machine = machines[node];
  if (!machine.slurmd || loses_message()) {
    note("{}: Slurm's reboot does not arrive", name(node));
    return referee.on_reboot_lost(node);
  }
  machine.gates.push_back(clock.start(run_gate(node), dice.between(5ms, 100ms)));
}

void World::tend_node(int node) {
  NodeRecord& record = slurm.nodes[node];
  const Machine& machine = machines[node];
  const bool pinged =
      !record.boot_awaited() && (record.not_responding || record.boot_time == WallTime{});
  if (machine.slurmd && (machine.must_register || pinged)) register_node(node);
  if (!record.reboot_requested && !record.boot_awaited()) return;
  const Node before = record;
  const bool issued = slurm.issue_reboot(record);
  if (!issued && !slurm.time_out(record)) return;
  referee.on_slurms_move(node, before);
  after_change(Actor::slurm);
  if (issued) send_reboot(node);
}

Task World::run_controller() {
  for (;;) {
    if (slurm.up) {
      for (int node = 0; node < size(); ++node) tend_node(node);
      schedule_jobs();
      if (clock.now() >= save_due_) {
        slurm.save();
        save_due_ = never;
      }
    }
    co_await clock.sleep(1s);
  }
}

void World::submit_reboot_job(Names nodes) {
  JobRecord& job = slurm.jobs[++last_job_];
  job.id = last_job_;
  job.state = JobState::pending;
  job.wants_reboot = true;
  job.nodes = std::move(nodes);
}

void World::schedule_jobs() {
  const auto is_free = [&](const std::string& node) {
    return slurm.is_free(slurm.find(node)) && machines[index_of(node)].slurmd;
  };
  for (auto& [id, job] : slurm.jobs) {
    const bool waits = job.state == JobState::pending && job.eligible <= clock.wall();
    if (waits && std::ranges::all_of(job.nodes, is_free)) allocate(job);
  }
  for (int node = 0; job_odds != 0 && node < size(); ++node) {
    if (!dice.one_in(job_odds) || !is_free(name(node))) continue;
    JobRecord& job = slurm.jobs[++last_job_];
    job.id = last_job_;
    job.state = JobState::pending;
    job.nodes = {name(node)};
    const int other = dice.below(3L * size());
    if (other < size() && other != node && is_free(name(other))) job.nodes.push_back(name(other));
    allocate(job);
  }
}

void World::allocate(JobRecord& job) {
  slurm.allocate(job);
  if (traced_) {
    note("job {} gets {}{}", job.id, join(job.nodes, ","), job.wants_reboot ? " to reboot" : "");
    trace_nodes();
  }
  for (const auto& node : job.wants_reboot ? job.nodes : Names()) {
    referee.on_reboot_for_job(index_of(node));
    send_reboot(index_of(node));
  }
  clock.start(run_job(job.id, job.run));
}

bool World::is_current(JobId id, int run) const {
  const auto job = slurm.jobs.find(id);
  return job != slurm.jobs.end() && job->second.run == run &&
         job->second.state != JobState::pending;
}

Task World::run_job(JobId id, int run) {
  const auto boots = [&](const std::string& node) { return slurm.find(node).powering_up; };
  while (is_current(id, run) && (!slurm.up || std::ranges::any_of(slurm.jobs[id].nodes, boots))) {
    co_await clock.sleep(1s);
  }
  if (!is_current(id, run)) co_return;
  slurm.set_state(id, JobState::running);
  for (const auto& node : slurm.jobs[id].nodes) {
    clock.start(run_rank(id, run, index_of(node)), dice.between(1ms, 100ms));
  }
  co_await clock.sleep(dice.one_in(20) ? 40s : dice.between(1s, 9s));
  if (is_current(id, run) && slurm.up && dice.one_in(6)) {
    note("job {} is suspended", id);
    slurm.set_state(id, JobState::suspended);
    co_await clock.sleep(dice.between(1s, 6s));
  }
  if (!is_current(id, run)) co_return;
  note("job {} ends", id);
  slurm.set_state(id, JobState::completing);
  end_ranks(id);
  do {
    co_await clock.sleep(dice.between(10ms, 500ms));
  } while (!slurm.up);
  slurm.remove(id);
  if (traced_) trace_nodes();
}

// The SPANK prolog.
Task World::run_rank(JobId id, int run, int node) {
  Machine& machine = machines[node];
  const int boot = machine.boots;
  const auto is_wanted = [&] {
    return is_current(id, run) && slurm.jobs[id].state != JobState::completing && machine.slurmd &&
           machine.boots == boot;
  };
  Duration limit = launch_wait_time;
  for (const Duration start = clock.now(); is_wanted();) {
    Verdict verdict;
    co_await check_launch(node, id, verdict);
    if (!is_wanted()) {
      // Its epilog has come meanwhile.
      tell(node, [&](Agent& agent, Now now) { agent.on_job_end(id, now); });
      co_return;
    }
    if (verdict.ready) {
      note("job {} starts on {}", id, name(node));
      machine.running.insert(id);
      referee.on_start(node);
      co_return;
    }
    if (verdict.awaits_host) limit = slurm.settings.resume_timeout;
    if (clock.now() - start >= limit && slurm.up) {
      note("{} refuses job {}: {}", name(node), id, verdict.why_not);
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
