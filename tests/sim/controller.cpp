#include "tests/sim/controller.h"

#include <algorithm>
#include <stdexcept>

#include "common/core/hold.h"
#include "common/roll/ledger.h"

namespace sharedio::sim {
namespace {

using Kind = Change::Kind;

// AuthInfo=cred_expire, and a second.
constexpr std::chrono::seconds requeue_delay = 6s;
constexpr std::chrono::seconds suspend_time = 6s;
constexpr std::chrono::seconds suspend_timeout = 4s;

bool occupies(const Job& job, const Node& node) {
  return job.state != JobState::pending && contains(job.nodes, node.name);
}

void forget_next_state(Node& node) {
  node.next = NextState::none;
  node.asap_drain = false;
}

}  // namespace

std::string flags_of(const Node& node, bool is_full) {
  const std::pair<bool, const char*> flags[] = {{node.drain, "+DRAIN"},
                                                {node.fail, "+FAIL"},
                                                {node.completing && is_full, "+COMPLETING"},
                                                {node.not_responding && is_full, "+NOT_RESPONDING"},
                                                {node.invalid, "+INVAL"},
                                                {node.powered_down, "+POWERED_DOWN"},
                                                {node.reboot_requested, "+REBOOT_REQUESTED"},
                                                {node.reboot_issued, "+REBOOT_ISSUED"},
                                                {node.powering_up, "+POWERING_UP"},
                                                {node.next == NextState::resume, " next=RESUME"},
                                                {node.next == NextState::down, " next=DOWN"}};
  std::string text = node.down ? "DOWN" : node.allocated ? "ALLOCATED" : "IDLE";
  for (const auto& [set, word] : flags) text += set ? word : "";
  return text;
}

Controller::Controller(const Clock& clock, const Names& names, SlurmSettings settings)
    : settings(std::move(settings)), clock_(clock) {
  for (const auto& name : names) {
    nodes.emplace_back().name = name;
    nodes.back().last_busy = clock.wall();
  }
}

NodeRecord& Controller::find(std::string_view name) {
  return *std::ranges::find(nodes, name, &Node::name);
}

void Controller::set_reason(Node& node, const std::string& reason) const {
  node.reason = reason;
  node.reason_time = reason.empty() ? WallTime{} : clock_.wall();
}

// set_node_reboot_reason, or set_node_reason. The reason is kept as our helper would read it.
void Controller::mark(Node& node, const std::string& words) const {
  const std::string added = " : " + words;
  if (node.reason.empty() || (!is_24_11 && contains(node.reason, words)))
    return set_reason(node, words);
  set_reason(node,
             contains(node.reason, added) ? node.reason : without_down_marks(node.reason + added));
}

// clusteracct_storage_g_node_up
void Controller::node_up(Node& node) const {
  if (!is_24_11 || has_slurmdbd) set_reason(node, "");
}

void Controller::clear_reason_if_up(Node& node) const {
  if (!node.down && !node.drained()) node_up(node);
}

// _require_node_reg
void Controller::require_registration(NodeRecord& node) const {
  node.not_responding = true;
  node.last_response = clock_.wall();
  node.boot_time = {};
}

void Controller::set_down(NodeRecord& node) {
  node.down = true;
  requeue_jobs_on(node);
}

bool Controller::change_state(NodeRecord& node, Kind kind) {
  switch (kind) {
    case Kind::resume:
      if (is_powering_down(node)) {
        node.suspended = {};
      } else if (node.invalid || (!node.down && !node.drained() && !node.reboot_requested)) {
        return false;
      }
      if (node.down || node.drain) require_registration(node);
      node.down = node.drain = node.fail = node.reboot_requested = node.reboot_issued = false;
      return true;
    case Kind::undrain:
      if (node.invalid) return false;
      node.drain = false;
      require_registration(node);
      if (node.down) set_down(node);
      return true;
    case Kind::down:
      set_down(node);
      return true;
    case Kind::drain:
    case Kind::fail:
      if (node.allocated && (node.powering_up || node.powered_down)) requeue_jobs_on(node);
      node.drain = kind == Kind::drain;
      node.fail = kind == Kind::fail;
      return true;
    case Kind::cancel_reboot:
      if (!node.reboot_requested || node.reboot_issued) return false;
      node.reboot_requested = false;
      // NO_VAL has every flag, so a plain request loses its drain as an ASAP one does.
      if (node.asap_drain || node.next == NextState::none) {
        node.drain = false;
        node.reason.clear();
      }
      return true;
    case Kind::end_power_up:
      if (!settings.power_saving) return false;
      if (!node.powering_up) throw std::logic_error("this would power the node down");
      node.powering_up = false;
      node.last_response = clock_.wall();
      return true;
    default:
      throw std::logic_error("a change that the model does not have");
  }
}

bool Controller::apply(const Change& change) {
  if (change.kind == Kind::reserve || change.kind == Kind::unreserve) {
    foresee(reservations, {change});
    return true;
  }
  NodeRecord& node = find(change.node);
  if (change.kind == Kind::reboot) {
    ask_reboot(node, false, NextState::none, change.reason);
    return true;
  }
  if (change.kind == Kind::power_up) {
    node.is_summoned = node.powered_down && !is_powering_down(node);
    return true;
  }
  const bool same_state =
      change.kind == Kind::set_reason || (change.kind == Kind::down && node.down) ||
      (change.kind == Kind::drain && node.drain) || (change.kind == Kind::fail && node.fail);
  if (same_state && node.reason == change.reason) return true;
  if (!change.reason.empty()) set_reason(node, change.reason);
  const bool accepted = change.kind == Kind::set_reason || change_state(node, change.kind);
  if (accepted && change.kind != Kind::set_reason && !node.reboot_requested &&
      !node.reboot_issued) {
    forget_next_state(node);
  }
  clear_reason_if_up(node);
  return accepted;
}

bool Controller::ask_reboot(NodeRecord& node, bool asap, NextState next,
                            const std::string& reason) {
  if (node.reboot_requested || node.reboot_issued || node.powered_down) return false;
  node.reboot_requested = true;
  node.asap_drain = asap && !node.drain;
  const bool ends_drain = is_24_11 ? node.asap_drain : asap;
  node.next = ends_drain && next == NextState::none ? NextState::resume : next;
  node.drain = node.drain || asap;
  if (!reason.empty()) set_reason(node, reason);
  if (node.reason.empty()) set_reason(node, asap ? "Reboot ASAP" : "reboot requested");
  return true;
}

bool Controller::issue_reboot(NodeRecord& node) {
  if (!node.reboot_requested || node.reboot_issued || node.completing) return false;
  // After a restart of the controller, a node is UNKNOWN until it has registered.
  const bool answers = !node.not_responding && node.boot_time != WallTime{};
  if (!node.down && (has_job(node) || !answers || node.powering_up)) return false;
  node.down = node.reboot_issued = true;
  node.reboot_requested = false;
  node.boot_asked = clock_.wall();
  mark(node, "reboot issued");
  return true;
}

bool Controller::time_out(NodeRecord& node) {
  const bool is_timed = node.reboot_issued || (node.powering_up && !settings.power_saving);
  if (!is_timed || node.boot_asked == WallTime{} ||
      node.boot_asked + settings.resume_timeout >= clock_.wall()) {
    return false;
  }
  mark(node, "reboot timed out");
  node.powering_up = node.reboot_issued = false;
  node.drain = node.drain && is_24_11;
  node.boot_asked = {};
  set_down(node);
  return true;
}

void Controller::give_up_pinging(NodeRecord& node) {
  node.not_responding = true;
  if (is_24_11 || node.reason.empty()) mark(node, std::string(silent_node));
  set_down(node);
}

void Controller::note_unexpected_boot(NodeRecord& node) {
  if (is_24_11 && node.drain && !node.allocated) return;
  const bool cancels = is_24_11 && node.reboot_requested;
  if (node.reason.empty() || node.reason == silent_node || cancels)
    set_reason(node, std::string(unexpected_reboot));
  if (cancels) {
    node.reboot_requested = false;
    node.drain = node.drain && !node.asap_drain && node.next != NextState::none;
  }
  set_down(node);
}

bool Controller::register_node(NodeRecord& node, WallTime booted, WallTime slurmd_start,
                               bool valid) {
  node.boot_time = booted;
  node.slurmd_start = slurmd_start;
  if (node.boot_awaited() && booted < node.boot_asked) return false;
  if (is_powering_down(node)) return false;
  if (node.powering_up || node.powered_down) node.last_busy = clock_.wall();
  if (node.powered_down) node_up(node);
  if (node.powering_up) node.last_response = clock_.wall();
  if (node.powering_up && !valid && !node.invalid) requeue_jobs_on(node);
  node.not_responding = node.powering_up = node.powered_down = false;
  node.invalid = !valid;

  const bool was_silent =
      settings.return_to_service == 1 && node.reason == silent_node && booted < node.last_response;
  if (!valid) {
    if (!node.down && !node.drained()) {
      node.drain = true;
      if (node.reason.empty()) set_reason(node, "Low RealMemory");
    }
  } else if (node.down && (settings.return_to_service == 2 || node.reboot_issued || was_silent)) {
    node.reboot_issued = false;
    node.drain = node.drain && node.next == NextState::none;
    node.down = node.next == NextState::down;
    if (node.down) mark(node, "reboot complete");
    forget_next_state(node);
    clear_reason_if_up(node);
  } else if (node.last_response != WallTime{} && booted > node.last_response &&
             settings.return_to_service != 2) {
    note_unexpected_boot(node);
  }
  node.last_response = clock_.wall();
  node.boot_asked = {};
  return true;
}

bool Controller::is_powering_down(const NodeRecord& node) const {
  return node.powered_down && node.suspended + suspend_timeout >= clock_.wall();
}

bool Controller::suspend(NodeRecord& node) {
  if (has_job(node)) node.last_busy = clock_.wall();
  if (node.powered_down || node.boot_awaited() || node.reboot_requested ||
      node.last_busy + suspend_time >= clock_.wall()) {
    return false;
  }
  node.powered_down = true;
  node.not_responding = node.invalid = false;
  node.suspended = clock_.wall();
  if (idle_on_node_suspend) node.down = node.drain = node.fail = false;
  return true;
}

bool Controller::wake(NodeRecord& node, bool unasked) {
  if (!node.powered_down || is_powering_down(node) ||
      (!unasked && !node.is_summoned && !has_job(node)))
    return false;
  node.powered_down = node.is_summoned = false;
  node.powering_up = node.not_responding = true;
  node.boot_asked = clock_.wall();
  is_24_11 ? clear_reason_if_up(node) : node_up(node);
  return true;
}

bool Controller::give_up_waking(NodeRecord& node) {
  if (!node.powering_up || !node.not_responding ||
      node.boot_asked + settings.resume_timeout >= clock_.wall()) {
    return false;
  }
  node.drain = node.powering_up = false;
  node.powered_down = true;
  node.boot_asked = {};
  if (!is_24_11) node.reason.clear();
  mark(node, "ResumeTimeout reached");
  set_down(node);
  return true;
}

// _drain_node, as prolog_complete calls it.
void Controller::fail_prolog(NodeRecord& node, JobId job) {
  if (!node.drain && node.reason.empty()) set_reason(node, "Prolog error");
  node.drain = true;
  requeue(job);
}

// _restore_node_state
void Controller::reconfigure() {
  for (auto& node : nodes) {
    forget_next_state(node);
    node.powering_up = node.powering_up && settings.power_saving;
  }
}

// load_all_node_state, _sync_nodes_to_jobs
void Controller::restart() {
  up = true;
  settings.controller_started = clock_.wall();
  nodes = saved_;
  reservations = saved_reservations_;
  for (auto& node : nodes) {
    node.boot_time = node.slurmd_start = {};
    node.powering_up = node.powering_up && settings.power_saving;
    if (node.down) set_down(node);
  }
  count_jobs();
}

bool Controller::has_job(const Node& node) const {
  return std::ranges::any_of(jobs, [&](const auto& job) { return occupies(job.second, node); });
}

bool Controller::is_free(const NodeRecord& node) const {
  const bool answers = node.powered_down ? !is_powering_down(node) : !node.not_responding;
  return !node.down && !node.drained() && answers && !node.powering_up && !has_job(node);
}

bool Controller::fits(const JobRecord& job) const {
  return std::ranges::none_of(reservations, [&](const Reservation& reservation) {
    return reservation.start < clock_.wall() + job.length && reservation.end > clock_.wall() &&
           std::ranges::find_first_of(job.nodes, reservation.nodes) != job.nodes.end();
  });
}

// With reboot_job_nodes.
void Controller::allocate(JobRecord& job) {
  ++job.run;
  const bool wakes = std::ranges::any_of(job.nodes, [&](auto& n) { return find(n).powered_down; });
  job.state = job.wants_reboot || wakes ? JobState::configuring : JobState::running;
  job.end = clock_.wall() + std::chrono::ceil<std::chrono::seconds>(job.length);
  for (const auto& name : job.wants_reboot ? job.nodes : Names()) {
    NodeRecord& node = find(name);
    node.powering_up = node.not_responding = true;
    node.powered_down = false;
    node.boot_asked = clock_.wall();
  }
  count_jobs();
}

void Controller::set_state(JobId job, JobState state) {
  jobs.at(job).state = state;
  count_jobs();
}

void Controller::remove(JobId job) {
  jobs.erase(job);
  count_jobs();
}

// Only a job that wants a reboot is worth following into the queue.
void Controller::requeue(JobId id) {
  killed.push_back(id);
  JobRecord& job = jobs.at(id);
  if (!job.wants_reboot || job.state == JobState::completing) return remove(id);
  job.eligible = clock_.wall() + requeue_delay;
  set_state(id, JobState::pending);
}

// kill_running_job_by_node_name
void Controller::requeue_jobs_on(const Node& node) {
  std::vector<JobId> hit;
  for (const auto& [id, job] : jobs) {
    if (occupies(job, node)) hit.push_back(id);
  }
  for (const JobId id : hit) requeue(id);
}

// A node with a suspended job looks idle.
void Controller::count_jobs() {
  for (auto& node : nodes) node.allocated = node.completing = false;
  for (const auto& [id, job] : jobs) {
    for (const auto& name : job.nodes) {
      Node& node = find(name);
      node.allocated |= job.state == JobState::running || job.state == JobState::configuring;
      node.completing |= job.state == JobState::completing;
    }
  }
}

std::vector<Job> Controller::read_jobs(const SlurmQuery& query) const {
  const auto& ids = query.job_ids;
  std::vector<Job> found;
  for (const auto& [id, record] : jobs) {
    if (ids && !contains(*ids, id)) continue;
    Job job = record;
    std::erase_if(job.nodes, [&](const std::string& name) {
      return job.state == JobState::pending || (!query.all_nodes && !contains(query.nodes, name));
    });
    if (job.state == JobState::suspended) job.end = {};
    if (!job.nodes.empty() || (ids && job.state == JobState::pending)) found.push_back(job);
  }
  return found;
}

}  // namespace sharedio::sim
