// What admins and users tell Slurm.
#include "tests/sim/world.h"

namespace sharedio::sim {

bool World::ask_reboot(int node, bool asap, NextState next, const std::string& reason) {
  const Node before = slurm.nodes[node];
  if (!slurm.ask_reboot(slurm.nodes[node], asap, next, reason)) return false;
  note("ADMIN: reboot {}{}", asap ? "ASAP " : "", before.name);
  referee.on_request(node, before, reason);
  after_change(Actor::admin);
  return true;
}

bool World::update(const Change& change) {
  const int node = index_of(change.node);
  const Node before = slurm.nodes[node];
  if (!slurm.apply(change)) return false;
  note("ADMIN: {} {}", change_names.at(static_cast<int>(change.kind)), change.node);
  referee.on_command(node, before, change);
  after_change(Actor::admin);
  return true;
}

void World::reconfigure() {
  note("ADMIN: reconfigure");
  referee.on_reconfigure();
  slurm.reconfigure();
  after_change(Actor::admin);
}

bool World::cancel_job(JobId id) {
  const auto job = slurm.jobs.find(id);
  if (job == slurm.jobs.end() || job->second.state > JobState::configuring) return false;
  note("USER: scancel {}", id);
  slurm.remove(id);
  after_change(Actor::admin);
  return true;
}

void World::submit(Names nodes, bool wants_reboot, Duration length) {
  note("USER: sbatch {}-w {}", wants_reboot ? "--reboot " : "", join(nodes, ","));
  JobRecord& job = new_job();
  job.wants_reboot = wants_reboot;
  job.nodes = std::move(nodes);
  if (length != Duration{}) job.length = length;
}

}  // namespace sharedio::sim
