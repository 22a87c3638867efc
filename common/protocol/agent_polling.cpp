// When the agent reads Slurm and calls its partners, and what it asks them.
#include <algorithm>

#include "common/core/backfill.h"
#include "common/protocol/agent.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

// A cluster in which every node waits makes about 100 requests a second.
constexpr Duration poll_per_node = 20ms;
constexpr Duration min_poll = 2s;
constexpr int table_pause = 20;  // Times as long as the whole job table took to read.
constexpr Duration reason_poll = 10s;
constexpr Duration settings_lifetime = 5min;
constexpr Duration first_retry = 250ms;
constexpr Duration idle_retry = 1min;

bool needs_jobs(Phase phase, bool backfill) {
  return is_at_gate(phase) || phase == Phase::waiting || phase == Phase::offering ||
         phase == Phase::reserved || (phase == Phase::pending && backfill);
}

}  // namespace

std::size_t Agent::cluster_size() const {
  return std::max(rules_.configured_nodes, settings_ ? settings_->node_count : 0);
}

Duration Agent::poll_interval() const {
  return std::max(min_poll, poll_per_node * static_cast<long>(cluster_size()));
}

Look Agent::plan_round(Now now) {
  const Request& request = memory_.request;
  const Phase phase = request.phase;
  SlurmQuery query{.nodes = rules_.tray.nodes()};
  const Node* self = view_.find(rules_.node);
  const Claim claim = own_claim(memory_);
  const bool jobs_can_wait =
      (phase == Phase::committing && request.seal_unheard) ||
      (phase == Phase::waiting && (rules_.on_controller || blocker_of(claim, memory_.claims)));
  const bool may_kill =
      self != nullptr &&
      (is_to_go_down(*self) ||
       (phase == Phase::handing_back && may_run_job(*self, settings_.value(), memory_.gate_time)));
  query.jobs = ((needs_jobs(phase, rules_.backfill) && !jobs_can_wait) || may_kill) &&
               !memory_.gate_called && !jobs_failed_;
  query.reservations = rules_.backfill && !rules_.dependants().empty();
  // Where the Comment lacks a request, only the controller's start tells a crash from a cancel.
  query.settings = !settings_ || now.uptime - settings_read_ > settings_lifetime ||
                   memory_.gate_called || is_at_gate(phase) || phase == Phase::handing_back ||
                   phase == Phase::asked || rules_.on_controller ||
                   (is_stored(phase) && (self == nullptr || !stored_request(*self))) ||
                   (phase == Phase::reserved && !request.saved);

  Look look{.query = query};
  if (rules_.borrows_adapter()) {
    if (!link_first_) look.peers = {rules_.tray.host};
    if (!link_first_ && std::exchange(owes_hint_, false)) look.call = Call::hint;
  } else if (phase == Phase::committing || (phase == Phase::resetting && hinted_phase_ != phase)) {
    look.peers = rules_.dependants();
    if (rules_.on_controller) look.peers.push_back(rules_.node);
    look.call = Call::prepare;
    if (claim.sealed()) look.claims = {claim};
    hinted_phase_ = phase;
  } else if (rules_.on_controller && self != nullptr &&
             (!memory_.heard_boot || retry_ != Duration{} ||
              !(self->boot_awaited() || owes_hint_))) {
    // Slurm shows a boot only once slurmd runs, and the daemon settles the request before that.
    look.peers = {rules_.node};
  } else if (owes_hint_ && !memory_.gate_called && phase != Phase::looking) {
    look.peers = rules_.dependants();
    look.call = Call::hint;
    hinted_phase_ = describe(now).phase;
    owes_hint_ = false;
  }
  if (query.jobs) plan_jobs(look, self, now);
  lists_all_jobs_ = false;
  return look;
}

void Agent::back_off(Now now) {
  const Duration most = has_work(now) ? poll_interval() : std::max(poll_interval(), idle_retry);
  retry_ = std::clamp(retry_ * 2, first_retry, most);
  due_ = now.uptime + retry_;
}

bool Agent::has_work(Now now) const {
  const Node* self = view_.find(rules_.node);
  const bool link_wanting =
      memory_.link.lost && now.uptime < memory_.link.stable_at(rules_.link_stable_time);
  return memory_.gate_called || memory_.request.phase != Phase::none || memory_.promise ||
         memory_.host_has_request || memory_.is_claimed(rules_.node) || link_wanting ||
         !health_fault_.empty() || memory_.refusal_owned != memory_.refused ||
         (self != nullptr && (record_of(*self) || !self->ports.empty() ||
                              (self->boot_awaited() && !self->invalid) || !memory_.registered));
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
    // No round at the gate gives a hint, so it would be owed again at once.
    if (owes_hint_ && !is_at_gate(request.phase)) woken_ = true;
    if (owes_hint_ && request.phase == Phase::looking) heartbeat_ = now.uptime;
    // A client that missed our hints would keep its drain for ever.
    const bool drains_remain = std::ranges::any_of(view_.nodes, [&](const Node& node) {
      const auto record = record_of(node);
      const bool remains =
          record ? record->cause == Cause::released || is_hosts_to_undo(node, rules_, memory_, now)
                 : lifted_record(node).has_value();
      if (!remains || node.name == rules_.node) return false;
      const Partner& partner = partners_[node.name];
      // A daemon of 0.1.0 leaves our note behind, which we then remove.
      return !partner.peer || partner.missed_hint || node.powered_down ||
             (!partner.peer->claims && !node.hold.empty());
    });
    if (drains_remain && request.phase == Phase::none && !woken_) {
      hinted_phase_ = Phase::waiting;
      owes_hint_ = true;
      at_most(now.uptime + (memory_.cancelled ? pace : std::max(poll_interval(), reason_poll)));
    }
  }
  // Backfill needs every job of the tray at each look, which may go on for hours.
  const auto& query = std::get<Look>(step_).query.value();
  const bool backfills = request.phase == Phase::pending || request.phase == Phase::reserved;
  const Duration table_time =
      backfills && query.jobs && !query.job_ids ? now.uptime - step_began_.uptime : 0s;
  if (has_work(now)) at_most(now.uptime + std::max(pace, table_time * table_pause));
  if (rules_.is_hardware_reason && !rules_.tray.clients.empty()) {
    at_most(now.uptime + std::max(poll_interval(), reason_poll));
  }
  due_ = std::min(due_, recheck_);
  at_most(power_slot_);
  if (has_work(now)) {
    at_most(std::max(link_slot_, memory_.link.stable_at(rules_.link_stable_time)));
    at_most(link_slot_);
  }
  if (request.reserved_from != WallTime{}) {
    at_most(now.uptime + (request.reserved_from - drain_lead - now.wall));
  }
  if (request.phase == Phase::committing) at_most(request.seal_watch.saved_at());
  for (const auto& claim : rules_.borrows_adapter() ? Claims() : memory_.claims) {
    const auto left = claim.at + claim_linger - now.wall;
    if (!claim.live()) at_most(now.uptime + (left > 0s ? left : claim_linger));
  }
  if (request.phase == Phase::looking && settings_) {
    at_most(request.entered + settings_->resume_timeout / 3);
  }
}

}  // namespace sharedio
