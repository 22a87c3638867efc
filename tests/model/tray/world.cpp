#include "tests/model/tray/world.h"

#include "common/core/drain.h"
#include "tests/model/tray/judge.h"

namespace sharedio::model {
namespace {

constexpr JobId the_job = 1;

// False if Slurm refuses it. It stores the Comment all the same.
bool apply(sim::Controller& slurm, const Change& change) {
  Node& node = slurm.find(change.node);
  Comment after =
      comment_after(change, {.hold = node.hold, .claims = node.claims, .ports = node.ports});
  node.hold = std::move(after.hold);
  node.claims = std::move(after.claims);
  node.ports = std::move(after.ports);
  return !change.claims.empty() || change.ports || change.kind == Change::Kind::drop_hold ||
         slurm.apply(change);
}

}  // namespace

World::World(const Site& site)
    : site_(site),
      slurm_(clock_, tray.nodes(),
             {.return_to_service = site.return_to_service, .resume_timeout = resume_timeout}) {
  slurm_.is_24_11 = site.is_24_11;
  for (const int node : both)
    rules_.at(node) = {.node = name_of(node), .tray = tray, .link_stable_time = 0s};
}

State World::first_state(std::array<Kind, 2> kinds, const Bounds& bounds) {
  State state{.faults = bounds.faults, .stalls = bounds.stalls};
  for (const int each : both) {
    sim::NodeRecord node;
    node.name = name_of(each);
    node.boot_time = node.slurmd_start = node.last_response = wall(0);
    state.nodes.at(each).set(node);
    state.machines.at(each).memory.set(Memory{.boot = "b0"});
    state.machines.at(each).hears_launches = site_.hears_launches;
    state.owners.at(each).kind = kinds.at(each);
  }
  for (const int node : both) run_daemon(state, node);
  return state;
}

void World::load(const State& state) {
  clock_.run_until(std::chrono::seconds(state.time));
  slurm_.settings.controller_started = wall(state.controller_started);
  for (const int node : both) slurm_.nodes.at(node) = *state.nodes.at(node);
  slurm_.jobs.clear();
  slurm_.killed.clear();
  if (state.job == JobRun::none) return;
  sim::JobRecord& job = slurm_.jobs[the_job];
  job.id = the_job;
  job.nodes = {name_of(state.job_node)};
  if (state.job == JobRun::suspended) job.state = JobState::suspended;
}

bool World::in_slurm(State& state, const std::function<bool(sim::Controller&)>& action) {
  load(state);
  if (!action(slurm_)) return false;
  if (!slurm_.killed.empty()) state.job = JobRun::none;
  if (state.job == JobRun::none) state.job_node = 0;
  for (const int node : both) {
    if (state.job == JobRun::none && !state.machines.at(node).memory->jobs.empty())
      tell(state, node, [](Agent& agent, Now now) { agent.on_job_end(the_job, now); });
    slurm_.nodes.at(node).allocated =
        state.job != JobRun::none && state.job != JobRun::suspended && state.job_node == node;
    state.nodes.at(node).set(slurm_.nodes.at(node));
  }
  return true;
}

SlurmView World::read(const State& state, const SlurmQuery& query) {
  load(state);
  SlurmView view;
  for (const auto& name : query.nodes) view.nodes.push_back(slurm_.find(name));
  if (query.jobs) view.jobs = slurm_.read_jobs(query);
  if (query.reservations) view.reservations.emplace();
  if (query.settings) view.settings = slurm_.settings;
  return view;
}

void World::write_next(State& state, Pooled<Changes>& writes) {
  Changes rest = *writes;
  const Change change = rest.front();
  rest.erase(rest.begin());
  const State before = state;
  in_slurm(state, [&](sim::Controller& slurm) {
    const Node& fresh = slurm.find(change.node);
    const bool clears = change.kind == Change::Kind::clear_reason;
    bool goes_on = !is_overtaken(change, fresh);
    for (const auto& each : clears ? clearing(fresh, change) : Changes{change})
      goes_on = goes_on && apply(slurm, each);
    if (!goes_on) rest.clear();
    return true;
  });
  judge::on_write(state, change, before);
  writes.set(rest);
  for (auto& machine : state.machines) machine.wake();  // As the writer's hints would.
}

// A daemon that has not run all the time may have missed any launch.
void World::start_job(State& state) {
  state.job = JobRun::running;
  if (state.machines.at(state.job_node).hears_launches)
    tell(state, state.job_node, [](Agent& agent, Now now) { agent.on_launch(the_job, now); });
}

void World::refuse_job(State& state) {
  const int node = state.job_node;
  const Node before = *state.nodes.at(node);
  Memory memory = *state.machines.at(node).memory;
  memory.refused = wall(state.time);
  state.machines.at(node).memory.set(memory);
  state.machines.at(node).wake();
  in_slurm(state, [&](sim::Controller& slurm) {
    slurm.fail_prolog(slurm.nodes.at(node), the_job);
    return true;
  });
  judge::on_refusal(state, node, before);
}

void World::halt_host(State& state) {
  judge::on_halt(state);
  state.machines[host] = {.run = Run::halted, .has_daemon = false};
  if (state.job_node == host) state.job = JobRun::none;
  in_slurm(state, [](sim::Controller&) { return true; });
}

void World::power_off(State& state, int node) {
  judge::on_power_off(state, node);
  state.machines.at(node) = {.run = Run::off, .has_daemon = false};
  if (state.job_node == node) state.job = JobRun::none;
  in_slurm(state, [](sim::Controller&) { return true; });
  tell(state, client, [](Agent&, Now) {});  // It sees its port.
}

void World::boot(State& state, int node) {
  state.machines.at(node) = {.memory = Pooled(Memory{.boot = "b" + std::to_string(state.time)}),
                             .booted = static_cast<Seconds>(state.time - 2),
                             .run = Run::booting,
                             .has_daemon = false};
  tell(state, client, [](Agent&, Now) {});
}

}  // namespace sharedio::model
