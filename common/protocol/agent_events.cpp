// What events mean to the agent, and what it answers.
#include <fmt/core.h>

#include <algorithm>

#include "common/protocol/agent.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {
// After an event the world changes within moments: a job that has ended is still completing.
constexpr Duration first_pace = 200ms;
// The host hears that we are busy, or no longer, once the prolog has had its answer.
constexpr Duration news_delay = 100ms;
// From the start of slurmd.
constexpr Duration registration_delay = 2s;
}  // namespace

Agent::Agent(Rules rules, Memory memory, Hearing hearing)
    : rules_(std::move(rules)), memory_(std::move(memory)), hearing_(hearing) {
  tray_in_file_ = rules_.tray;
  rules_.tray = careful_tray(tray_in_file_, rules_.node, memory_.disputed_trays);
  const Request& request = memory_.request;
  // 0.1.0 was killed between deciding on the reset and starting it, so the tray is checked again.
  if (request.phase == Phase::resetting && !request.started && !own_claim(memory_).sealed()) {
    enter(memory_, Phase::committing, {.uptime = request.entered});
  }
  pace_ = first_pace;
}

void Agent::wake() {
  woken_ = true;
  pace_ = first_pace;
}

void Agent::on_rules(Rules rules, Now now) {
  tray_in_file_ = rules.tray;
  std::erase_if(memory_.disputed_trays,
                [&](const auto& entry) { return !trays_differ(entry.second, tray_in_file_); });
  rules.tray = careful_tray(tray_in_file_, rules.node, memory_.disputed_trays);
  const bool same_tray = rules.tray == rules_.tray && rules.node == rules_.node;
  rules_ = std::move(rules);
  if (!same_tray) {
    partners_.clear();
    outdated_ = true;
  }
  judge_link({}, now);
  wake();
}

void Agent::compare_trays(const std::string& partner, const Peer& peer, Now now) {
  if (!peer.tray) return;
  const PartnerTrays before = memory_.disputed_trays;
  const bool matters =
      ties(*peer.tray, rules_.node, partner) || ties(tray_in_file_, rules_.node, partner);
  if (matters && trays_differ(*peer.tray, tray_in_file_)) {
    memory_.disputed_trays[partner] = *peer.tray;
  } else {
    memory_.disputed_trays.erase(partner);
  }
  if (memory_.disputed_trays == before) return;
  Rules rules = rules_;
  rules.tray = tray_in_file_;
  on_rules(std::move(rules), now);
}

std::string Agent::tray_dispute() const {
  if (memory_.disputed_trays.empty()) return {};
  const auto words = [](const Tray& tray) {
    return tray.shares_adapter()
               ? fmt::format("{} as the host of {}", tray.host, join(tray.clients, ","))
               : "no shared adapter";
  };
  const auto& [partner, theirs] = *memory_.disputed_trays.begin();
  return printable(fmt::format("sharedio.conf has {} on {}, but {} on {}. Going by {}.",
                               words(tray_in_file_), rules_.node, words(theirs), partner,
                               words(rules_.tray)));
}

void Agent::judge_link(const Names& blinked, Now now) {
  Link& link = memory_.link;
  if (now.uptime >= link.stable_at(rules_.link_stable_time)) link.lost = false;
  const Link before = link;
  update_link(link, {.expected = rules_.ports, .required = !rules_.tray.clients.empty()}, ports_,
              blinked, now.uptime);
  if (memory_.promise && !link.up) memory_.promise->link_dropped = true;
  if (!before.seen || (link.since == before.since && link.fault == before.fault)) return;

  const Duration delay = spread_delay(rules_.node, cluster_size());
  const bool fresh_loss = before.up && !before.lost;
  const Uptime from = link.up && !fresh_loss ? link.stable_at(rules_.link_stable_time) : now.uptime;
  // A flapping link neither puts its write off, nor gets more than one in each window.
  if (link_slot_ <= now.uptime) {
    link_slot_ = std::max(from + delay, last_link_write_ + spread_window(cluster_size()));
  }
  if (delay == Duration{}) link_slot_ = now.uptime;
  due_ = std::min(due_, link_slot_);
  if (!fresh_loss) return;
  link_first_ = true;
  if (delay == Duration{}) return;
  pace_ = poll_interval();  // Thousands of nodes may be about to wait with us.
  if (rules_.borrows_adapter()) heartbeat_ = now.uptime;
}

void Agent::on_ports(std::vector<Port> ports, const Names& blinked, Now now) {
  ports_ = std::move(ports);
  judge_link(blinked, now);
}

void Agent::on_used_ports(const std::string& word, Now now) {
  if (expect_ports(memory_.link, word)) judge_link({}, now);
}

void Agent::on_health(std::string fault) {
  if (fault != health_fault_) woken_ = true;
  health_fault_ = std::move(fault);
}

void Agent::on_gate(Now now, std::optional<WallTime> called) {
  // Its journal has told us of this call.
  if (called == memory_.gate_time) return wake();
  // A crash of the controller may have lost the reboot of an earlier call, before we could read it.
  if (!std::exchange(memory_.gate_called, true)) memory_.gate_time = called.value_or(now.wall);
  memory_.registered = true;
  memory_.cancelled = false;
  outdated_ = true;
  wake();
}

void Agent::on_handed_back(const Record& request, Now now) {
  if (memory_.request.phase == Phase::resetting || request.boot != memory_.boot ||
      is_withdrawn_since({}, memory_.claims, settings_.value_or(SlurmSettings()), request.since)) {
    return;
  }
  memory_.gate_called = memory_.cancelled = false;
  memory_.gate_time = request.since;
  const Record known = memory_.request.record;
  memory_.request = {.record = request, .began = request.since};
  // A crash of the controller may have kept from the gate what we had read.
  if (Record& record = memory_.request.record; !is_ended(memory_.claims, known.claim)) {
    if (known.next == NextState::down) record.next = NextState::down;
    if (known.next != NextState::resume && record.earlier == Earlier())
      record.earlier = known.earlier;
  }
  enter(memory_, phase_of(request.stage), now);
  outdated_ = true;
  wake();
}

void Agent::on_hint() {
  if (memory_.request.phase == Phase::waiting) lists_all_jobs_ = true;
  wake();
}

void Agent::on_claims(Claims claims, Now now) {
  // The owner acts on our answer, so it must not show a seal that our next step would drop.
  std::erase_if(claims, [&](const Claim& claim) {
    return !rules_.borrows_adapter() && claim.sealed() && is_earlier_reboot(claim, memory_, now);
  });
  Claims known = merged(memory_.claims, claims);
  if (known == memory_.claims) return;
  memory_.claims = std::move(known);
  outdated_ = true;
  wake();
}

void Agent::on_prepare(const std::string& host_boot, const Claims& seal, Now now) {
  if (!rules_.borrows_adapter()) return;
  if (!memory_.promise || memory_.promise->host_boot != host_boot) {
    memory_.promise = {.host_boot = host_boot, .given = now.wall, .link_dropped = !memory_.link.up};
  }
  memory_.promise->seal = seal.empty() ? "" : seal.front().id;
  outdated_ = true;
  wake();
}

void Agent::on_peer(const std::string& name, const Peer& peer, Now now) {
  compare_trays(name, peer, now);
  if (!contains(partner_names(), name)) return;
  // It may have heard the end of a claim that we missed, and that Slurm has lost since.
  Claims news = peer.claims.value_or(Claims());
  std::erase_if(
      news, [&](auto& claim) { return claim.sealed() || !find_claim(memory_.claims, claim.id); });
  if (rules_.tray.shares_adapter()) on_claims(std::move(news), now);
  memory_.has_heard_host = true;
  const auto before = std::exchange(partners_[name].peer, peer);
  partners_[name].heard = now.wall;
  const bool changed = !before || before->boot != peer.boot || before->phase != peer.phase;
  const bool matters = memory_.promise || memory_.host_has_request || peer.phase != Phase::none;
  if (rules_.borrows_adapter() && changed && matters) wake();
}

void Agent::on_slurmd_start(Now now) {
  hearing_.from_boot = hearing_.from_boot || (hearing_.has_read && !memory_.registered);
  // The host may now do without the job table.
  if (rules_.borrows_adapter()) heartbeat_ = {};
  // Our drain can go as soon as it has registered.
  if (const Node* self = view_.find(rules_.node); self != nullptr && record_of(*self)) wake();
  // Its registration may erase the node's reason, so we read that before and after.
  if (settings_ && settings_->power_saving) {
    recheck_ = now.uptime + registration_delay;
    wake();
  }
}

void Agent::on_launch(JobId job, Now now) {
  memory_.registered = hearing_.has_launch = true;
  if (!memory_.jobs.insert(job).second) return;
  if (memory_.jobs.size() == 1 && rules_.borrows_adapter())
    heartbeat_ = std::min(heartbeat_, now.uptime + news_delay);
  // Our drain should have kept it away. A lost link waits for its slot all the same.
  if (memory_.promise || memory_.host_has_request || memory_.is_claimed(rules_.node)) wake();
  if (!memory_.link.up) due_ = std::min(due_, link_slot_);
}

void Agent::on_refusal(JobId job, Now now) {
  memory_.jobs.erase(job);
  memory_.refused = now.wall;
  recheck_ = now.uptime + state_save_delay;
  wake();
}

void Agent::on_job_end(JobId job, Now now) {
  memory_.jobs.erase(job);
  if (memory_.request.phase != Phase::none || memory_.is_out(rules_.node)) wake();
  if (!rules_.borrows_adapter()) return;
  const auto& host = partners_[rules_.tray.host].peer;
  owes_hint_ = memory_.host_has_request || (host && host->phase != Phase::none);
  if (memory_.jobs.empty()) heartbeat_ = std::min(heartbeat_, now.uptime + news_delay);
  if (owes_hint_) heartbeat_ = now.uptime;
}

void Agent::on_boot_wait_over(Now now) {
  memory_.boot_wait_over = true;
  if (now.uptime < memory_.link.stable_at(rules_.link_stable_time)) memory_.link.lost = true;
  wake();
}

void Agent::on_shutdown(Now now) {
  if (rules_.dependants().empty() || memory_.request.phase == Phase::resetting) return;
  memory_.request = {.began = now.wall, .started = true, .unplanned = true};
  enter(memory_, Phase::resetting, now);
  outdated_ = true;
  wake();
}

void Agent::on_reset_failed(const std::string& error, Now now) {
  Request& request = memory_.request;
  if (!is_committed(request.phase)) return;
  enter(memory_, Phase::handing_back, now);
  request.started = false;
  request.record.stage = Stage::failed;
  request.record.text = cannot_reboot(rules_.node, error);
  outdated_ = true;
  wake();
}

Verdict Agent::may_open(Now now) const {
  const auto wait = [](std::string why) { return Verdict{false, std::move(why)}; };
  const Link& link = memory_.link;
  const std::string& host = rules_.tray.host;
  if (is_committed(memory_.request.phase) || memory_.promise || memory_.host_going_down) {
    return hold_for_reboot(rules_.tray, rules_.node);
  }
  if (!link.up) return wait(link.fault);
  if (now.uptime < link.stable_at(rules_.link_stable_time)) {
    return wait(fmt::format("the link has been up for less than LinkStableTime ({} s)",
                            rules_.link_stable_time / 1s));
  }
  if (!informed_ && rules_.borrows_adapter()) return wait("checking whether " + host + " reboots");
  if (!informed_ && !hearing_.has_read && !memory_.registered && link.judged)
    return wait("checking which ports were in use before this boot");
  return {};
}

Verdict Agent::may_launch(Now now) const {
  const Verdict by_claims = sharedio::may_launch(memory_.claims, rules_.tray, rules_.node);
  if (by_claims.ready && memory_.sealed)
    return {false, memory_.outage ? memory_.outage->text : rules_.node + " is out for repair"};
  return by_claims.ready ? may_open(now) : by_claims;
}

Peer Agent::describe(Now now) const {
  const Request& request = memory_.request;
  const bool lets_jobs_in =
      request.reserved_from != WallTime{} ||
      (request.phase == Phase::pending && view_.find(rules_.node) != nullptr &&
       !view_.find(rules_.node)->drained());
  const bool announced = memory_.gate_called && request.phase != Phase::resetting;
  return {.boot = memory_.boot,
          .booted = now.booted(),
          .phase = announced      ? Phase::looking
                   : lets_jobs_in ? Phase::reserved
                                  : request.phase,
          .registered = memory_.registered,
          .link_up_for =
              memory_.link.up ? std::optional(now.uptime - memory_.link.since) : std::nullopt,
          .busy = !memory_.jobs.empty(),
          .cancelled = memory_.cancelled,
          .began = request.began,
          .obstacles = request.phase == Phase::none ? std::vector<Job>() : obstacles_,
          .acknowledged = !rules_.borrows_adapter() ||
                          (memory_.promise && !(busy_ && std::holds_alternative<Write>(step_))),
          .claims = memory_.claims,
          .informed = hearing_.has_read,
          .jobs = own_launches(),
          .ports = format_used_ports(memory_.link.used),
          .tray = tray_in_file_};
}

}  // namespace sharedio
