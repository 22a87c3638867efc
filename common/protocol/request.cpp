// The way from a request to the reset: drain, then look, then seal the tray, then look again.
#include "common/protocol/request.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/core/occupancy.h"
#include "common/protocol/client_power.h"

namespace sharedio {
namespace {

// Longer than Slurm keeps a requeued job from starting, which is 2 minutes by default.
constexpr Duration max_offer = 5min;
constexpr Duration wake_interval = 5s;

Record& restate(const Facts& facts, Memory& memory, Stage stage) {
  Request& request = memory.request;
  Record& record = request.record;
  const std::string& node = facts.rules.node;
  record.cause = Cause::request;
  record.stage = stage;
  record.boot = memory.heard_boot.value_or(memory.boot);
  record.since = record.boot.empty() ? memory.gate_time : WallTime{};
  switch (stage) {
    case Stage::waiting:
      record.text = request.obstacle.empty()
                        ? fmt::format("reboot due: {} waits for its tray to empty", node)
                        : fmt::format("reboot due: {} waits, since {}", node, request.obstacle);
      // The gate on the controller is about to leave, and nobody would keep that text true.
      if (memory.heard_boot == "")
        record.text = fmt::format("reboot due: {} waits for its tray, and for its sharediod", node);
      if (record.job != 0) record.text += fmt::format(" (job {} asked for it)", record.job);
      break;
    case Stage::asked:
    case Stage::resetting:
      record.text = fmt::format("rebooting: {}, since its tray is empty", node);
      break;
    case Stage::failed:
      break;  // The text is the failure.
  }
  return record;
}

Decision store(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  const Node& self = facts.self;
  enter(memory, Phase::handing_back, facts.now);
  if (may_run_job(self, facts.settings, memory.gate_time)) {
    if (!facts.every_job) return facts.jobs_failed ? Decision() : Look{};
    const auto runs = [&](const Job& job) {
      return job.state != JobState::configuring && contains(job.nodes, self.name);
    };
    if (std::ranges::any_of(facts.view.jobs.value(), runs)) return std::nullopt;
  }
  // Nothing stops the clock of a job's reboot, so a boot that it runs out on is late through our
  // doing.
  request.record.cycled = self.powering_up;
  const Stage stage = request.record.stage == Stage::failed ? Stage::failed : Stage::waiting;
  Changes changes = hand_back(
      self, restate(facts, memory, stage),
      request.is_power_up && ends_power_up(self, facts.settings, facts.rules.on_controller));
  if (!changes.empty()) return Write{changes};
  if (request.phase == Phase::handing_back) request.stored = facts.read_from;
  enter(memory, phase_of(stage), facts.now);
  return Look{};
}

Decision keep_record(const Facts& facts, Memory& memory, Stage stage) {
  return writing(show_record(facts.self, restate(facts, memory, stage)));
}

Decision drain_clients(const Facts& facts, const Memory& memory) {
  Changes changes;
  for (const auto& name : facts.rules.dependants()) {
    const Node* client = facts.view.find(name);
    if (client == nullptr || is_held(*client, facts.settings)) continue;
    // Power saving may be switching us off, and Slurm wakes no drained client that would bring us
    // back.
    if (memory.request.unplanned && client->powered_down) continue;
    // One that is off has no daemon to put a claim's record back afterwards.
    const Record for_reset = host_reset_record(facts.rules.node, name);
    append(changes, converge(*client, claimed_record(*client, memory.claims).value_or(for_reset)));
  }
  return writing(std::move(changes));
}

// 26.05 takes a host that a job wanted rebooted for powered down at ResumeTimeout. Without power
// saving, only a forced reboot ends that. Being DOWN, the host has no job for it to kill.
bool is_stranded(const Facts& facts) {
  return facts.self.powered_down && facts.self.down && !facts.settings.power_saving;
}

// With no next state: from here on it is we who give the node its outcome.
Step ask_slurm(const Facts& facts, Memory& memory) {
  memory.request.record.cycled = false;
  return Write{reboot_under(facts.self, restate(facts, memory, Stage::asked), is_stranded(facts))};
}

// Whether no job can start any more, provided that this reading shows none.
bool seal_holds(const Facts& facts, Memory& memory) {
  const Rules& rules = facts.rules;
  if (rules.dependants().empty()) return true;
  Request& request = memory.request;
  const Claim claim = own_claim(memory);
  auto peers = facts.peers;
  if (!rules.on_controller)
    peers[rules.node] = {.boot = memory.boot, .claims = memory.claims, .informed = true};
  request.seal_watch.observe(claim, facts.self, facts.settings, facts.now.uptime);
  const bool saved = facts.now.uptime >= request.seal_watch.saved_at();
  const Next next = advance(claim, {.tray = rules.tray,
                                    .peers = peers,
                                    .refused = facts.refused,
                                    .host = facts.self,
                                    .empty = true,
                                    .saved = saved});
  const std::string doubt = doubt_about_power(facts, memory);
  request.obstacle = doubt.empty() ? next.why : doubt;
  // After any boot of ours, only Slurm will know which clients we have switched off.
  request.seal_unheard = next.step != SealStep::act || (claim.off != 0 && !saved) || !doubt.empty();
  return !request.seal_unheard;
}

// The tray is empty, as read after the clients were told.
Decision commit(const Facts& facts, Memory& memory) {
  const bool told =
      facts.rules.dependants().empty() || (facts.called && facts.call == Call::prepare);
  const bool all_agree =
      std::ranges::all_of(facts.peers, [](const auto& peer) { return peer.second.acknowledged; });
  // A client agrees once its write to Slurm has ended, which takes long if slurmctld is slow.
  if (told && !all_agree && facts.now.uptime > memory.request.entered + 1s) return std::nullopt;
  if (!told || !all_agree || note_clients_to_switch(facts, memory)) return Look{};
  if (!seal_holds(facts, memory)) return std::nullopt;
  if (auto step = power_clients_off(facts, memory)) return step;
  enter(memory, Phase::resetting, facts.now);
  return Reset{};
}

Decision on_empty(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  const Node& self = facts.self;
  // The return from this reboot would give the node another outcome than it is to have. With no
  // next state the drain outlasts the boot, and with it any record that we have stored.
  const Record& record = request.record;
  const bool resumes = self.reboot_issued && self.next == NextState::resume;
  const bool misses_outcome =
      record.next == NextState::down
          ? resumes || (self.next != NextState::down &&
                        stored_request(self).value_or(Record()).next != record.next)
          : record.next == NextState::none && record.earlier.drain && (resumes || !self.drained());
  // So would the record of a request that an earlier boot has served, or the DOWN that it has left.
  const auto own = record_of(self);
  const bool is_stale =
      own && (own->cause == Cause::request
                  ? !is_from_this_boot(*own, facts, memory)
                  : own->cause == Cause::released && own->next == NextState::down);
  if (self.boot_awaited() && is_at_gate(request.phase) && (misses_outcome || is_stale) &&
      !self.invalid)
    return store(facts, memory);
  if (request.phase == Phase::committing) return commit(facts, memory);
  // Slurm still waits for the boot that a job has asked for, and issues no other meanwhile.
  const bool is_awaited = self.powering_up && (record.job != 0 || !facts.settings.power_saving);
  if (request.phase == Phase::looking || is_awaited) {
    enter(memory, Phase::committing, facts.now);
    return Look{};
  }
  if (request.record.job != 0 && !is_stranded(facts)) {
    enter(memory, Phase::offering, facts.now);
    return Look{};
  }
  if (self.reboot_issued) return std::nullopt;
  // Slurm ignores the reboot of a node that it takes for powered down.
  if (self.reboot_requested || self.powering_up || (self.powered_down && !is_stranded(facts))) {
    if (auto step = keep_record(facts, memory, Stage::waiting)) return step;
    return wake_up(facts, memory);
  }
  return ask_slurm(facts, memory);
}

Decision on_busy(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  if (request.phase == Phase::waiting) {
    return facts.self.reboot_issued ? Decision() : keep_record(facts, memory, Stage::waiting);
  }
  // Slurm will not give this reboot back. It waits where it is, until ResumeTimeout if need be.
  if (facts.self.invalid && facts.self.reboot_issued) {
    enter(memory, Phase::looking, facts.now);
    request.record.cycled = true;
    return keep_record(facts, memory, Stage::waiting);
  }
  // Any drain requeues the job that a POWERING_UP host boots for, so it first waits where it is.
  const bool early = facts.now.uptime - request.entered < facts.settings.resume_timeout / 3;
  if (facts.self.powering_up && !facts.self.drained() && early) {
    enter(memory, Phase::looking, facts.now);
    return std::nullopt;
  }
  if (Decision decision; !facts.self.drained() || facts.self.asap_drain) {
    if (request.phase == Phase::looking && backfills(facts, memory, decision)) return decision;
  }
  return store(facts, memory);
}

Decision look_at_tray(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  const bool seeks_job = request.for_job && facts.view.jobs;
  if (const Job* found = seeks_job ? triggering_job(facts.self, *facts.view.jobs) : nullptr) {
    request.record.job = found->id;
    request.record.spans = found->nodes.size() > 1;
  }
  // The job has been cancelled. While Slurm waits for the boot, a reboot ends that wait sooner.
  const JobId job = request.record.job;
  if (facts.view.jobs && contains(facts.job_ids, job) && !facts.self.powering_up &&
      !is_stranded(facts) && std::ranges::count(*facts.view.jobs, job, &Job::id) == 0) {
    enter(memory, Phase::none, facts.now);
    return Look{};
  }
  // Its reset serves this request too. If both have sealed, one steps back.
  if (const Claim* rival = rival_gate(facts, memory)) {
    if (request.phase == Phase::committing && rival->id < memory.own_claim)
      enter(memory, Phase::looking, facts.now);
    return std::nullopt;
  }
  const bool has_read_jobs = facts.view.jobs || facts.jobs_failed;
  const Claim* blocker = blocker_of(own_claim(memory), memory.claims);
  if (blocker != nullptr && (has_read_jobs || request.phase != Phase::looking)) {
    request.obstacle = describe_claim(*blocker, facts.rules.tray.adapter_host(facts.rules.node));
    return on_busy(facts, memory);
  }
  if (!has_read_jobs) {
    const bool awaits_seal = request.phase == Phase::committing && request.seal_unheard;
    return awaits_seal && !seal_holds(facts, memory) ? Decision() : Look{};
  }
  Tray tray = facts.rules.tray;
  tray.host = facts.rules.node;
  tray.clients = facts.rules.dependants();
  const Occupancy found = occupancy(tray, facts.view);
  request.watched_job = found.last_job;
  // A part of the list can prove the tray busy, but never empty.
  if (facts.view.jobs && !facts.every_job && found.last_job == 0) return Look{};
  request.obstacle = found.obstacle;
  return found.empty ? on_empty(facts, memory) : on_busy(facts, memory);
}

// Keeps the clients drained until the requeued job has had its chance at the host.
Decision offer(const Facts& facts, Memory& memory) {
  const Request& request = memory.request;
  const Node& self = facts.self;
  if (!facts.view.jobs) return facts.jobs_failed ? Decision() : Look{};
  const auto job = std::ranges::find(*facts.view.jobs, request.record.job, &Job::id);
  const bool pending = job != facts.view.jobs->end() && job->state == JobState::pending;
  const bool in_time = facts.now.uptime - request.entered < max_offer;
  const auto own = record_of(self);
  if (own && own->cause == Cause::request) {
    if (pending && in_time && job->eligible > facts.now.wall) {
      Record waits = *own;
      waits.text =
          fmt::format("reboot due: {} waits until job {} may start again", self.name, job->id);
      return self.drained() && !self.boot_awaited() ? writing(show_record(self, waits))
                                                    : Decision();
    }
    Record record = released(*own, fmt::format("{} opens for job {}", self.name, own->job));
    record.cycled = true;
    return Write{{put_record(self, record)}};
  }
  if (self.powering_up && in_time) return std::nullopt;
  if (!pending || !in_time || self.allocated || request.record.spans || (own && own->forget)) {
    enter(memory, Phase::none, facts.now);
  }
  return std::nullopt;
}

// An admin's resume, or a crash of the controller, must not open a host that is shutting down.
Decision keep_host_closed(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  const bool closed = self.down || (self.drained() && !is_our_prolog_error(self, memory));
  if (memory.request.unplanned || self.boot_awaited() || closed) {
    return std::nullopt;
  }
  return keep_record(facts, memory, Stage::resetting);
}

}  // namespace

Record host_reset_record(const std::string& host, const std::string& client) {
  return {
      .cause = Cause::host_reset,
      .text = fmt::format("host reset: {} is to reboot, and {} shares its adapter", host, client)};
}

Decision wake_up(const Facts& facts, Memory& memory) {
  if (!facts.self.powered_down || !facts.settings.power_saving ||
      facts.now.uptime < memory.next_wake)
    return std::nullopt;
  // Slurm ignores this until SuspendTimeout has passed.
  memory.next_wake = facts.now.uptime + wake_interval;
  return Write{{{.kind = Change::Kind::power_up, .node = facts.self.name}}};
}

Decision decide_request(const Facts& facts, Memory& memory) {
  Request& request = memory.request;
  // Only the host can say whether a request that it has stored is still to be served.
  if (facts.rules.on_controller && !memory.heard_boot && stored_request(facts.self)) return Look{};
  // Only the controller's start tells whether a request that has gone was lost in a crash.
  if (is_stored(request.phase) && !stored_request(facts.self) && !facts.view.settings &&
      !is_ended(memory.claims, request.record.claim))
    return Look{};
  follow_slurm(facts, memory);
  const bool is_daemons = is_stored(request.phase) || request.phase == Phase::pending;
  if (request.phase == Phase::none || (facts.rules.on_controller && is_daemons) ||
      awaits_power_saving(facts, memory))
    return std::nullopt;
  // The same drain, if the request has already taken it in.
  if (request.record.earlier.reason == prolog_error && memory.refused >= memory.gate_time &&
      memory.refused != WallTime{}) {
    request.record.earlier = {};
  }

  if (request.phase == Phase::pending || request.phase == Phase::reserved) {
    if (Decision decision; backfills(facts, memory, decision)) return decision;
    if (request.phase == Phase::reserved) {
      leave_reservation(facts, memory);
    } else if (!facts.self.drained()) {
      return std::nullopt;  // The host still takes jobs, so its clients may too.
    }
  }
  // These come first, since a client that cannot reach us undoes its drain while we look open.
  if (request.phase == Phase::handing_back && !facts.self.boot_awaited() &&
      !stored_request(facts.self))
    return store(facts, memory);
  if (auto step = request.phase == Phase::resetting ? keep_host_closed(facts, memory) : Decision())
    return step;
  // Without the drain the tray may never empty, and jobs would land under the seal.
  if (auto step = drain_clients(facts, memory)) return step;

  switch (request.phase) {
    case Phase::looking:
    case Phase::committing:
    case Phase::waiting:
      return look_at_tray(facts, memory);
    case Phase::handing_back:
      return store(facts, memory);
    case Phase::failed:
      return facts.self.reboot_issued ? Decision() : keep_record(facts, memory, Stage::failed);
    case Phase::asked:
      return facts.self.reboot_issued ? Decision() : keep_record(facts, memory, Stage::asked);
    case Phase::offering:
      return offer(facts, memory);
    case Phase::resetting:
      // We were killed as we started RebootCommand, or just before. The tray has stayed sealed.
      return request.started ? Decision() : Reset{};
    case Phase::none:
    case Phase::pending:
    case Phase::reserved:
      break;
  }
  return std::nullopt;
}

}  // namespace sharedio
