// When the agent reads what, and how it gets from a reading to the next step.
#include "common/protocol/agent.h"

#include <algorithm>

#include "common/core/backfill.h"
#include "common/core/drain.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

// A cluster in which every node waits makes about 100 requests a second.
constexpr Duration poll_per_node = 20ms;
constexpr Duration min_poll = 2s;
constexpr Duration reason_poll = 10s;
constexpr Duration heartbeat_interval = 30s;
constexpr Duration settings_lifetime = 5min;
constexpr Duration first_retry = 250ms;
constexpr Duration idle_retry = 1min;
constexpr std::size_t max_obstacles = 100;
// A slurmd that has not shown up in Slurm by then is taken to run all the same.
constexpr Uptime registration_patience = 30min;

bool needs_jobs(Phase phase, bool backfill) {
  return phase == Phase::looking || phase == Phase::committing || phase == Phase::waiting ||
         phase == Phase::offering || phase == Phase::reserved ||
         (phase == Phase::pending && backfill);
}

bool has_registered(const Node& self, Now now) {
  constexpr std::chrono::seconds rounding = 1s;
  const WallTime booted = now.booted() - rounding;
  return self.slurmd_start >= booted || self.boot_time >= booted ||
         now.uptime > registration_patience;
}

bool opens_node(const Change& change) {
  return change.kind == Change::Kind::undrain || change.kind == Change::Kind::resume;
}

}  // namespace

std::size_t Agent::cluster_size() const {
  return std::max(rules_.configured_nodes, settings_ ? settings_->node_count : 0);
}

Duration Agent::poll_interval() const {
  return std::max(min_poll, poll_per_node * static_cast<long>(cluster_size()));
}

Names Agent::partner_names() const {
  if (rules_.node == rules_.tray.host) return rules_.tray.clients;
  return {rules_.tray.host};
}

Look Agent::plan_round(Now now) {
  const Request& request = memory_.request;
  const Phase phase = request.phase;
  const bool active = phase != Phase::none || memory_.gate_called;
  SlurmQuery query{.nodes = rules_.tray.nodes()};
  query.jobs = needs_jobs(phase, rules_.backfill) && !memory_.gate_called && !jobs_failed_;
  query.watched_job = phase == Phase::offering                      ? request.record.job
                      : phase == Phase::waiting && !lists_all_jobs_ ? request.watched_job
                                                                    : 0;
  lists_all_jobs_ = false;
  query.reservations = rules_.backfill && !rules_.dependants().empty();
  // An unsaved request needs the controller's start, to tell a crash from a cancel.
  query.settings = !settings_ || now.uptime - settings_read_ > settings_lifetime ||
                   memory_.gate_called || (active && !request.saved && phase != Phase::pending);

  Look look{.query = query};
  if (rules_.borrows_adapter()) {
    if (!link_first_) look.peers = {rules_.tray.host};
    if (!link_first_ && std::exchange(owes_hint_, false)) look.call = Call::hint;
  } else if (phase == Phase::committing || (phase == Phase::resetting && hinted_phase_ != phase)) {
    look.peers = rules_.dependants();
    look.call = Call::prepare;
    hinted_phase_ = phase;
  } else if (owes_hint_ && !memory_.gate_called && phase != Phase::looking) {
    look.peers = rules_.dependants();
    look.call = Call::hint;
    hinted_phase_ = describe(now).phase;
    owes_hint_ = false;
  }
  return look;
}

Step Agent::next(Now now) {
  const auto start = [&](Step step, Purpose purpose = Purpose::round) {
    step_ = std::move(step);
    purpose_ = purpose;
    busy_ = true;
    return step_;
  };
  if (!queued_.empty()) return start(Write{std::exchange(queued_, {})});
  if (auto reading = std::exchange(reading_, std::nullopt); reading && !outdated_) {
    Decision decision = decide(*reading, now);
    if (decision && !std::holds_alternative<Look>(*decision)) return start(std::move(*decision));
    woken_ = woken_ || decision.has_value();
    schedule(now);
  }

  const bool awaits_probe = !rules_.dependants().empty() && !memory_.jobs.empty() &&
                            memory_.request.phase == Phase::none && rules_.asap_check_time > 0s;
  probe_ = !awaits_probe ? never : std::min(probe_, now.uptime + rules_.asap_check_time);

  if (woken_ || now.uptime >= due_) {
    woken_ = outdated_ = false;
    due_ = never;
    if (recheck_ <= now.uptime) recheck_ = never;
    return start(plan_round(now));
  }
  if (now.uptime >= heartbeat_) {
    heartbeat_ = now.uptime + heartbeat_interval;
    const bool hints = rules_.borrows_adapter() && std::exchange(owes_hint_, false);
    return start(Look{.peers = partner_names(), .call = hints ? Call::hint : Call::status},
                 Purpose::heartbeat);
  }
  if (now.uptime >= probe_) {
    probe_ = never;
    return start(Look{.query = SlurmQuery{.nodes = {rules_.node}}}, Purpose::probe);
  }
  return Sleep{std::min({due_, heartbeat_, probe_})};
}

void Agent::done(Result result, Now now) {
  busy_ = false;
  if (const auto* look = std::get_if<Look>(&step_)) return absorb(*look, result, now);
  absorb_action(step_, result.error, now);
}

void Agent::back_off(Now now) {
  const Duration most = has_work(now) ? poll_interval() : std::max(poll_interval(), idle_retry);
  retry_ = std::clamp(retry_ * 2, first_retry, most);
  due_ = now.uptime + retry_;
}

void Agent::absorb(const Look& look, Result& result, Now now) {
  for (const auto& name : look.peers) {
    const auto answer = result.peers.find(name);
    Partner& partner = partners_[name];
    partner.peer.reset();
    if (answer != result.peers.end()) partner = {.peer = answer->second, .heard = now.wall};
  }
  if (purpose_ == Purpose::heartbeat) {
    if (!rules_.borrows_adapter()) return;
    const auto& host = partners_[rules_.tray.host].peer;
    const bool requests = host && host->phase != Phase::none && host->phase != Phase::reserved;
    woken_ = woken_ || (requests && !memory_.host_has_request);
    // A dead switch leaves the host answering. This loss is the tray's own, and need not wait.
    if (link_first_ && (!host || requests)) due_ = link_slot_ = now.uptime;
    return;
  }
  const Node* self = result.view ? result.view->find(rules_.node) : nullptr;
  if (purpose_ == Purpose::probe) {
    woken_ = woken_ || (self != nullptr && self->reboot_requested);
    if (self != nullptr && !self->allocated && !self->completing) memory_.jobs.clear();
    return;
  }

  if (heartbeat_ == never && !rules_.tray.clients.empty()) heartbeat_ = now.uptime;
  if (self == nullptr) {
    jobs_failed_ = look.query && look.query->jobs;
    informed_ = true;  // A silent controller must not keep slurmd or a job back.
    link_first_ = false;
    // The host's own word is enough to close on, though not to open on.
    const auto& host = partners_[rules_.tray.host].peer;
    if (host && (host->phase == Phase::committing || host->phase == Phase::resetting)) {
      if (!memory_.promise) on_prepare(host->boot, now);
    }
    return back_off(now);
  }
  if (result.view->settings) {
    settings_ = result.view->settings;
    settings_->partitions.clear();
    settings_read_ = now.uptime;
  }
  if (look.query && result.view->jobs) note_obstacles(*look.query, *result.view->jobs);
  for (const auto& node : result.view->nodes) {
    const Node* before = view_.find(node.name);
    const bool was_ours = before != nullptr && record_of(*before);
    // A crash of the controller can bring back a drain that was gone, and its node must hear of it.
    if (was_ours && !record_of(node)) recheck_ = now.uptime + state_save_delay;
    if (!was_ours && record_of(node) && contains(rules_.dependants(), node.name)) owes_hint_ = true;
  }
  view_ = *result.view;
  view_.jobs.reset();
  view_.settings.reset();
  view_.reservations.reset();
  reading_ = std::move(result);
}

void Agent::note_obstacles(const SlurmQuery& query, const std::vector<Job>& jobs) {
  if (jobs.size() == 1 && jobs.front().id == query.watched_job) {
    std::erase_if(obstacles_, [&](const Job& job) {
      return job.id == query.watched_job || job.state == JobState::completing;
    });
  } else {
    obstacles_.clear();
  }
  for (const auto& job : jobs) {
    const bool counts = job.state != JobState::pending && job.id != memory_.request.record.job;
    if (counts && obstacles_.size() < max_obstacles) obstacles_.push_back(job);
  }
}

void Agent::absorb_action(const Step& step, const std::string& error, Now now) {
  Request& request = memory_.request;
  const auto* write = std::get_if<Write>(&step);
  const auto* power = std::get_if<Power>(&step);
  if (write != nullptr) {
    // A crash of the controller may yet undo it.
    recheck_ = now.uptime + state_save_delay;
    const auto record = parse_record(write->changes.front().reason);
    if (!memory_.link.up || (record && record->cause == Cause::link)) last_link_write_ = now.uptime;
    if (write->changes.front().node != rules_.node && !rules_.borrows_adapter()) owes_hint_ = true;
  }
  if (!error.empty()) {
    if (write == nullptr && (power == nullptr || !power->on)) return on_reset_failed(error);
    if (write != nullptr && write->changes.front().kind == Change::Kind::reserve) {
      request.no_backfill = true;
    }
    back_off(now);
    if (power != nullptr) due_ = now.uptime + std::max(retry_, heartbeat_interval);
    return;
  }
  retry_ = {};
  woken_ = true;
  if (std::holds_alternative<Reset>(step)) request.started = true;
  if (power != nullptr && !power->on) request.clients_off = true;
  if (power != nullptr && power->on) {
    for (const auto& name : power->nodes) {
      auto record = record_of(*view_.find(name)).value_or(Record{});
      record.off = false;
      queued_.push_back(put_record(name, record));
    }
  }
  // From here on, a missing record is an admin's resume and not a write of ours that was cut off.
  if (write != nullptr && request.phase == Phase::handing_back) {
    const bool stored = std::ranges::any_of(write->changes, [&](const Change& change) {
      const auto record = parse_record(change.reason);
      return change.node == rules_.node && record && record->cause == Cause::request &&
             record->stage == request.record.stage;
    });
    if (stored)
      request.phase = request.record.stage == Stage::failed ? Phase::failed : Phase::waiting;
  }
}

Decision Agent::decide(const Result& reading, Now now) {
  const Look& look = std::get<Look>(step_);
  const SlurmView& view = reading.view.value();
  const Node& self = *view.find(rules_.node);
  const SlurmSettings& settings = settings_.value();
  const auto own = record_of(self);

  if (!memory_.registered && has_registered(self, now)) {
    memory_.registered = true;
    // A crash of the controller may yet undo our return from a reboot.
    if (boot_deadline_ != WallTime{}) recheck_ = now.uptime + state_save_delay;
  }
  if (self.boot_awaited() && !memory_.registered && boot_deadline_ == WallTime{}) {
    // Slurm does not say when it began to power a node up. Half of its time is taken for spent.
    const WallTime issued = self.powering_up ? now.booted() - settings.resume_timeout / 2
                                             : std::min(self.reason_time, now.booted());
    boot_deadline_ = issued + settings.resume_timeout;
  }
  // After a reboot, only the record knows of a port that is gone.
  Link& link = memory_.link;
  if (own && own->forget) {
    link.used.clear();
    judge_link({}, now);
  } else if (own && !own->port.empty() && link.used.empty() && rules_.tray.clients.empty()) {
    link.used.push_back({.name = own->port});
    judge_link({}, now);
  }

  const Facts facts{.rules = rules_,
                    .now = now,
                    .view = view,
                    .self = self,
                    .settings = settings,
                    .peers = reading.peers,
                    .call = look.call,
                    .called = !look.peers.empty(),
                    .jobs_failed = std::exchange(jobs_failed_, false),
                    .link_may_write = now.uptime >= link_slot_,
                    .health_fault = health_fault_};
  const Phase before = memory_.request.phase;
  follow_host(facts, memory_);
  Decision decision = decide_request(facts, memory_);
  if (!decision && !rules_.on_controller) decision = decide_aftermath(facts, memory_);
  if (!decision && !rules_.on_controller) decision = decide_hold(facts, memory_);
  if (memory_.request.phase != before) recheck_ = now.uptime + state_save_delay;

  if (rules_.borrows_adapter()) {
    // The host may have read our drain just before we undid it, so we look at it once more.
    const auto* write = decision ? std::get_if<Write>(&*decision) : nullptr;
    const bool opens = write != nullptr && std::ranges::any_of(write->changes, opens_node);
    if (!facts.called && (opens || !decision)) decision = Look{};
    informed_ = (informed_ || facts.called) && !opens;
    // An idle host does not read Slurm, and so may not know of its own request.
    const Peer* host = facts.peer(rules_.tray.host);
    if (memory_.host_has_request && host != nullptr && host->phase == Phase::none)
      owes_hint_ = true;
  }
  link_first_ = false;
  return decision;
}

bool Agent::has_work(Now now) const {
  const Node* self = view_.find(rules_.node);
  const bool link_wanting =
      memory_.link.lost && now.uptime < memory_.link.stable_at(rules_.link_stable_time);
  return memory_.gate_called || memory_.request.phase != Phase::none || memory_.promise ||
         memory_.host_has_request || memory_.outage || link_wanting || !health_fault_.empty() ||
         (self != nullptr && (record_of(*self) || !memory_.registered));
}

void Agent::schedule(Now now) {
  retry_ = {};
  const Request& request = memory_.request;
  const auto at_most = [&](Uptime time) {
    if (time > now.uptime) due_ = std::min(due_, time);
  };
  const Duration pace = std::min(pace_, poll_interval());
  pace_ = pace * 2;

  if (!rules_.dependants().empty()) {
    if (describe(now).phase != hinted_phase_ && request.phase != Phase::looking) owes_hint_ = true;
    if (owes_hint_ && request.phase != Phase::looking) woken_ = true;
    if (owes_hint_ && request.phase == Phase::looking) heartbeat_ = now.uptime;
    // A client that missed our hints would keep its drain for ever.
    const bool drains_remain = std::ranges::any_of(view_.nodes, [&](const Node& node) {
      const auto record = record_of(node);
      return record && record->cause == Cause::host_reset && node.name != rules_.node &&
             !partners_[node.name].peer;
    });
    if (drains_remain && request.phase == Phase::none && !woken_) {
      hinted_phase_ = Phase::waiting;
      owes_hint_ = true;
      at_most(now.uptime + (memory_.cancelled ? pace : std::max(poll_interval(), reason_poll)));
    }
  }
  if (has_work(now)) at_most(now.uptime + pace);
  if (rules_.is_hardware_reason && !rules_.tray.clients.empty()) {
    at_most(now.uptime + std::max(poll_interval(), reason_poll));
  }
  due_ = std::min(due_, recheck_);
  if (has_work(now)) {
    at_most(std::max(link_slot_, memory_.link.stable_at(rules_.link_stable_time)));
    at_most(link_slot_);
  }
  if (request.reserved_from != WallTime{}) {
    at_most(now.uptime + (request.reserved_from - drain_lead - now.wall));
  }
  if (request.phase == Phase::looking && settings_) {
    at_most(request.entered + settings_->resume_timeout / 3);
  }
}

}  // namespace sharedio
