// How the agent gets from a reading to the next step, and what it makes of the result.
#include "common/protocol/agent.h"

#include <algorithm>

#include "common/protocol/client_power.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

constexpr Duration heartbeat_interval = 30s;
constexpr Duration power_retry = 30s;
// A slurmd that has not shown up in Slurm by then is taken to run all the same.
constexpr Uptime registration_patience = 30min;
constexpr std::chrono::seconds rounding = 1s;  // Of the time of a boot.

bool has_registered(const Node& self, Now now) {
  const WallTime booted = now.booted() - rounding;
  return self.slurmd_start >= booted || self.boot_time >= booted ||
         now.uptime > registration_patience;
}

// A crash of the controller can undo our return from a reboot, or whatever removed our record just
// before our first reading.
bool may_be_undone(const Node* known, const Node& self) {
  return known == nullptr || (known->boot_awaited() && !self.boot_awaited());
}

bool opens_node(const Change& change) {
  return change.kind == Change::Kind::undrain || change.kind == Change::Kind::resume;
}

// An idle host does not read Slurm, and so may not know of its own request.
bool host_needs_hint(const Facts& facts, const Memory& memory) {
  const Peer* host = facts.peer(facts.rules.tray.host);
  const Node* shown = facts.view.find(facts.rules.tray.host);
  const bool has_ours = shown != nullptr && (!shown->hold.empty() || !shown->claims.empty());
  if (host == nullptr) return has_ours && facts.called;
  if (host->phase != Phase::none) return false;
  const auto is_news = [&](const Claim& claim) {
    return host->claims && !find_claim(*host->claims, claim.id);
  };
  return memory.host_has_request ||
         (has_ours && (lifted_record(*shown) || std::ranges::any_of(shown->claims, is_news)));
}

}  // namespace

Names Agent::partner_names() const {
  if (rules_.node == rules_.tray.host) return rules_.tray.clients;
  return {rules_.tray.host};
}

Step Agent::next(Now now) {
  const auto start = [&](Step step, Purpose purpose = Purpose::round) {
    step_ = std::move(step);
    step_began_ = now;
    purpose_ = purpose;
    busy_ = true;
    return step_;
  };
  if (!queued_.empty()) return start(Write{std::exchange(queued_, {})});
  if (auto reading = std::exchange(reading_, std::nullopt); reading && !outdated_) {
    Decision decision = decide(*reading, now);
    if (auto* write = decision ? std::get_if<Write>(&*decision) : nullptr)
      write->changes = based_on(view_, std::move(write->changes));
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
  absorb_action(step_, result, now);
}

// For the gate on the controller. Any boot of the host serves the request.
void Agent::hear_boot(const std::optional<Peer>& host, Now now) {
  const std::string known = memory_.heard_boot.value_or("");
  memory_.heard_boot = host && !host->boot.empty() ? host->boot : known;
  if ((!known.empty() && memory_.heard_boot != known) ||
      (host && host->booted > memory_.gate_time)) {
    memory_.gate_called = false;
    enter(memory_, Phase::none, now);
  }
}

// This counts even if the reading is not used, since the next may show a drain again.
void Agent::note_resume(const Node& self, Now now) {
  const auto lifted = lifted_request(self);
  const Node* before = view_.find(rules_.node);
  // A first reading does not tell whether another request was resumed before ours came.
  if (!lifted || self.down || (before == nullptr && lifted->claim != memory_.request.record.claim))
    return;
  // The timeout of a reboot opens a node too, if ReturnToService is 2.
  const SlurmSettings& settings = settings_.value();
  const bool may_be_timeout =
      settings.return_to_service == 2 && (before == nullptr || before->down || shows_clock(self) ||
                                          (lifted->cycled && !settings.power_saving) ||
                                          now.wall >= view_read_ + settings.resume_timeout / 2);
  if (!may_be_timeout) note_end(memory_, lifted->claim, now.wall);
}

void Agent::absorb(const Look& look, Result& result, Now now) {
  for (const auto& name : look.peers) {
    // The node may have learnt its name, or got another tray, during the call.
    if (!rules_.on_controller && !contains(partner_names(), name)) continue;
    const auto answer = result.peers.find(name);
    Partner& partner = partners_[name];
    partner.peer.reset();
    if (look.call != Call::status) partner.missed_hint = answer == result.peers.end();
    if (partner.missed_hint && look.call == Call::hint && rules_.borrows_adapter())
      owes_hint_ = true;
    if (answer == result.peers.end()) continue;
    partner.peer = answer->second;
    partner.heard = now.wall;
    memory_.has_heard_host = true;
  }
  if (contains(look.peers, rules_.node)) hear_boot(partners_[rules_.node].peer, now);
  // The gate on the controller is no node of the tray.
  for (const auto& [name, peer] : result.peers) {
    if (!rules_.on_controller) compare_trays(name, peer, now);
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
  if (result.view && result.view->settings) {
    settings_ = result.view->settings;
    settings_->partitions.clear();
    settings_read_ = now.uptime;
  }
  if (self != nullptr) note_resume(*self, now);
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
    if (rules_.borrows_adapter() && !memory_.promise) {
      const auto& host = partners_[rules_.tray.host].peer;
      if (host && is_committed(host->phase)) on_prepare(host->boot, {}, now);
    }
    return back_off(now);
  }
  if (result.view->jobs) note_obstacles(look, result, now);
  for (const auto& node : result.view->nodes) {
    const Node* before = view_.find(node.name);
    const bool was_ours = before != nullptr && record_of(*before);
    // A crash of the controller can bring back a drain that was gone, and its node must hear of it.
    if (was_ours && !record_of(node)) recheck_ = now.uptime + state_save_delay;
    const bool was_unknown = before == nullptr || before->hold.empty() || retry_ != Duration{};
    const bool is_news = (!was_ours && record_of(node)) || (was_unknown && !node.hold.empty());
    if (is_news && contains(rules_.dependants(), node.name)) owes_hint_ = true;
  }
  // A controller that has failed may fail again.
  if (retry_ != Duration{} || may_be_undone(view_.find(rules_.node), *self))
    recheck_ = now.uptime + state_save_delay;
  view_ = *result.view;
  view_read_ = step_began_.wall;
  view_.jobs.reset();
  view_.settings.reset();
  view_.reservations.reset();
  note_reason(*self, memory_);
  reading_ = std::move(result);
}

void Agent::absorb_action(const Step& step, const Result& result, Now now) {
  const std::string& error = result.error;
  Request& request = memory_.request;
  const auto* write = std::get_if<Write>(&step);
  const auto* power = std::get_if<Power>(&step);
  if (write != nullptr) {
    // A crash of the controller may yet undo it.
    recheck_ = now.uptime + state_save_delay;
    const Change& first = write->changes.front();
    const auto record =
        first.kind == Change::Kind::clear_reason ? std::nullopt : parse_record(first.reason);
    if (!memory_.link.up || (record && record->cause == Cause::link)) last_link_write_ = now.uptime;
    if (first.node != rules_.node && !rules_.borrows_adapter()) owes_hint_ = true;
  }
  if (power != nullptr && power->on) {
    for (const auto& [name, failure] : result.switched) {
      const Node& client = *view_.find(name);
      append(queued_,
             failure.empty() ? note_power(client, now.wall) : note_no_power(client, failure));
    }
    // Our other work goes on meanwhile. A client that answers the hint may need no power at all.
    if (!error.empty()) {
      power_slot_ = now.uptime + power_retry;
      woken_ = owes_hint_ = true;
      return;
    }
  }
  if (error.ends_with(overtaken)) {
    woken_ = true;
    return;
  }
  if (!error.empty()) {
    if (write == nullptr) return on_reset_failed(error, now);
    if (write->changes.front().kind == Change::Kind::reserve) request.no_backfill = true;
    return back_off(now);
  }
  retry_ = {};
  woken_ = true;
  // Slurm has taken the hand-back, so no clock from before it runs.
  if (write != nullptr && request.phase == Phase::handing_back &&
      std::ranges::count(write->changes, Change::Kind::resume, &Change::kind) > 0)
    request.stored = step_began_.wall;
  if (std::holds_alternative<Reset>(step)) request.started = true;
  if (power != nullptr && !power->on) request.clients_off = true;
}

// Only the time of Slurm's mark on the reason says when its clock began. Without that, half of its
// time is taken for spent.
void Agent::note_boot_deadline(const Node& self, Now now) {
  if (!self.boot_awaited() || memory_.registered || boot_deadline_ != WallTime{}) return;
  const auto timeout = settings_.value().resume_timeout;
  const bool is_marked = !self.powering_up && self.reason.ends_with("reboot issued");
  const WallTime issued =
      is_marked ? std::min(self.reason_time, now.booted()) : now.booted() - timeout / 2;
  boot_deadline_ = issued + timeout;
}

// After a reboot, only Slurm knows which ports were in use.
void Agent::note_earlier_ports(const Node& self, Now now) {
  const auto own = record_of(self);
  Link& link = memory_.link;
  if (own && own->forget && !own->port.empty()) {
    link.used.clear();
    judge_link({}, now);
  } else if (!rules_.on_controller && !self.ports.empty()) {
    if (expect_ports(link, self.ports)) judge_link({}, now);
  } else if (own && !own->port.empty() && link.used.empty() && rules_.tray.clients.empty()) {
    link.used.push_back({.name = own->port});
    judge_link({}, now);
  }
}

Decision Agent::decide(const Result& reading, Now now) {
  const Look& look = std::get<Look>(step_);
  const SlurmView& view = reading.view.value();
  const Node& self = *view.find(rules_.node);
  memory_.registered = memory_.registered || has_registered(self, now);
  memory_.was_up = memory_.was_up || (!self.down && self.boot_time >= now.booted() - rounding);
  note_boot_deadline(self, now);
  note_earlier_ports(self, now);

  const Facts facts{.rules = rules_,
                    .now = now,
                    .read_from = step_began_.wall,
                    .view = view,
                    .self = self,
                    .settings = settings_.value(),
                    .peers = reading.peers,
                    .refused = reading.refused,
                    .call = look.call,
                    .called = !look.peers.empty(),
                    .jobs_failed = std::exchange(jobs_failed_, false),
                    .every_job = has_every_job(look, reading),
                    .job_ids = look.query.value().job_ids.value_or(std::vector<JobId>()),
                    .link_may_write = now.uptime >= link_slot_,
                    .may_power_on = now.uptime >= power_slot_,
                    .health_fault = health_fault_};
  const Phase before = memory_.request.phase;
  Decision decision = decide_round(facts, memory_);
  hearing_.has_read = true;
  link_first_ = false;
  if (memory_.request.phase != before) recheck_ = now.uptime + state_save_delay;
  if (!rules_.borrows_adapter()) return decision;

  // The host may have read our drain just before we undid it, so we look at it once more.
  const auto* write = decision ? std::get_if<Write>(&*decision) : nullptr;
  const bool opens = write != nullptr && std::ranges::any_of(write->changes, opens_node);
  if (!facts.called && (opens || !decision)) decision = Look{};
  informed_ = (informed_ || facts.called) && !opens;
  owes_hint_ = owes_hint_ || host_needs_hint(facts, memory_);
  return decision;
}

}  // namespace sharedio
