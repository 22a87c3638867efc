// What this node's drain is to say: the strongest cause that it has. Once the last has gone, the
// drain is undone.
#include <fmt/core.h>

#include <algorithm>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

// Slurm reports the failed prolog within seconds. A later "Prolog error" is someone else's.
constexpr std::chrono::seconds refusal_echo = 30s;

// A command of 0.1.0 has no claim. It holds the node until it writes `released`, and it waits until
// the daemon of an empty node refuses launches.
void follow_old_outage(const Facts& facts, Memory& memory, const std::optional<Record>& own) {
  const auto command = own ? command_in(*own) : std::nullopt;
  if (command && command->claim.empty() && is_outage(command->cause)) {
    // The Comment's copy of a record lacks the text.
    if (!command->text.empty()) memory.outage = command;
  } else if (command || (own && (own->cause == Cause::released || own->cause == Cause::request))) {
    memory.outage.reset();
  }
  if (memory.outage && has_lapsed(memory.outage->until, facts.now.wall)) memory.outage.reset();
  const bool closed_and_empty = own && !facts.self.allocated && !facts.self.completing;
  // It does that for any service, since `--no-wait` leaves no command to seal the tray.
  const bool in_repair = is_in_repair(memory.claims, facts.self.name);
  memory.sealed = (memory.outage || in_repair) && (memory.sealed || closed_and_empty);
}

// A roll of 0.1.0, or a command whose claim has gone with a Comment that a script has replaced.
std::optional<Record> unclaimed_command(const Facts& facts, const Memory& memory,
                                        const std::optional<Record>& own) {
  auto command = own ? command_in(*own) : std::nullopt;
  if (!command || find_claim(memory.claims, command->claim) ||
      has_lapsed(command->until, facts.now.wall))
    return std::nullopt;
  return command;
}

Record link_record(const Facts& facts, const Link& link) {
  const Rules& rules = facts.rules;
  const std::string fault = link.up ? "it has only just come back" : link.fault;
  return {
      .cause = Cause::link,
      .text = fmt::format("link down: {}: {}{}", rules.node, fault,
                          rules.borrows_adapter() ? ", on the adapter of " + rules.tray.host : ""),
      .port = link.faulty_port};
}

Record host_record(const Facts& facts) {
  const std::string& host = facts.rules.tray.host;
  Record record = host_reset_record(host, facts.rules.node);
  if (const Node* node = facts.view.find(host); node != nullptr && reboot_timed_out(*node)) {
    record.text = fmt::format(
        "host late: {0} is not back from its reboot; to give up: sharedio cancel {0}", host);
  }
  return record;
}

std::optional<Record> partner_fault_record(const Facts& facts) {
  for (const auto& node : facts.view.nodes) {
    if (!facts.rules.is_hardware_reason || node.name == facts.self.name) continue;
    if ((node.drained() || node.down) && !contains(node.reason, "sharedio:") &&
        facts.rules.is_hardware_reason(node.reason)) {
      return Record{
          .cause = Cause::partner_fault,
          .text = fmt::format("tray fault: {} is drained for hardware, and shares the tray of {}",
                              node.name, facts.self.name)};
    }
  }
  return std::nullopt;
}

// Our record, for a node that has to wait although its cause has gone.
Record while_settling(const Node& self, const Record& own) {
  return own.text.empty() || command_in(own) ? released(self, own) : own;
}

std::optional<Record> wanted_record(const Facts& facts, const Memory& memory,
                                    const std::optional<Record>& own) {
  if (memory.outage) return memory.outage;
  auto unclaimed = unclaimed_command(facts, memory, own);
  // Nothing else is left of that repair.
  if (unclaimed && unclaimed->cause == Cause::service) return unclaimed;
  if (auto record = claimed_record(facts.self, memory.claims)) return record;
  if (unclaimed) return unclaimed;
  // The host may have been read just before the cancel that has left its marker here.
  if (memory.promise || memory.host_has_request)
    return own && own->forget && !facts.peer(facts.rules.tray.host)
               ? while_settling(facts.self, *own)
               : host_record(facts);
  if (own && own->off) return while_settling(facts.self, *own);
  // A node that is to go DOWN needs no link.
  if (own && own->next == NextState::down) return std::nullopt;
  if (facts.now.uptime < memory.link.stable_at(facts.rules.link_stable_time)) {
    if (own && memory.link.up) return while_settling(facts.self, *own);
    // Every port is down for a while at boot. A drain then would also hide an unexpected reboot.
    const bool open_for_jobs = memory.registered || memory.boot_wait_over;
    if (own || (memory.link.lost && open_for_jobs)) return link_record(facts, memory.link);
  }
  if (!facts.health_fault.empty()) {
    return Record{.cause = Cause::health,
                  .text = fmt::format("bad link: {} {}", facts.self.name, facts.health_fault)};
  }
  return partner_fault_record(facts);
}

// The host has its link, but the adapter has not come back on this side.
Changes reboot_for_adapter(const Facts& facts, const Memory& memory, Record own) {
  const Node& self = facts.self;
  const Peer* host = facts.peer(facts.rules.tray.host);
  const bool due = facts.rules.borrows_adapter() &&
                   facts.rules.tray.policy == ClientPolicy::reboot && !memory.link.up &&
                   host != nullptr && host->link_up_for &&
                   *host->link_up_for >= facts.rules.adapter_wait_time &&
                   facts.now.uptime - memory.link.since >= facts.rules.adapter_wait_time;
  if (!due || own.cause != Cause::link || self.reboot_requested || self.down) return {};
  // Once only: a boot that began with the adapter there has not helped, and nor would another.
  if (facts.now.uptime < host->link_up_for.value()) return {};
  own.cycled = true;
  return reboot_under(self, own);
}

// Slurm takes the drain off a node that returns from a reboot with nextstate=RESUME, and a job
// would land at once. So we end that reboot ourselves, before slurmd registers.
Changes keep_through_boot(const Facts& facts, const Memory& memory, const Record& wanted) {
  const Node& self = facts.self;
  const bool has_rebooted = self.reboot_issued && !memory.registered && !self.invalid &&
                            self.reason_time < facts.now.booted();
  const bool host_waits = memory.host_has_request && !memory.host_going_down && !memory.promise;
  if (!has_rebooted || self.next != NextState::resume || !(is_commands(wanted.cause) || host_waits))
    return {};
  Record record = on_top_of(self, wanted);
  if (!record.earlier.fail) record.earlier = {};
  record.cycled = true;
  return resume_under(self, record);
}

Changes keep(const Facts& facts, const Memory& memory, const Record& wanted,
             const std::optional<Record>& own) {
  const Node& self = facts.self;
  if (wanted.cause == Cause::link && !facts.link_may_write) return {};
  if (Changes changes = keep_through_boot(facts, memory, wanted); !changes.empty()) return changes;
  // Only a command's record goes on top of somebody else's drain.
  if (!is_commands(wanted.cause)) {
    if (!own && is_held(self, facts.settings)) return {};
    if (own && own->text.empty() && self.drained() && !self.boot_awaited() && !own->cycled &&
        (own->earlier.drain || own->earlier.fail)) {
      return undo_record(self, *own);
    }
  }
  const Changes changes = converge(self, wanted);
  return changes.empty() && own ? reboot_for_adapter(facts, memory, *own) : changes;
}

Decision release(const Facts& facts, Memory& memory, const Record& own) {
  const Node& self = facts.self;
  if (own.cause == Cause::link && !facts.link_may_write) return std::nullopt;
  // A crash of the controller has lost its registration, and Slurm asks no sleeping node for one.
  if (!memory.registered && facts.now.uptime > facts.settings.resume_timeout) {
    if (auto step = wake_up(facts, memory)) return step;
  }
  // It was left running for a guard, and would lose its link when its host is switched off.
  if (facts.rules.borrows_adapter() && self.powered_down && own.cycled && memory.registered) {
    const Decision step = writing(converge(self, released(self, own)));
    return step ? step : wake_up(facts, memory);
  }
  // An UNDRAIN before slurmd has registered would hide from Slurm that the node has rebooted.
  const bool is_to_reset =
      self.down && std::ranges::any_of(memory.claims, [](const Claim& claim) {
        return claim.kind == ClaimKind::reboot && claim.sealed() && !claim.local;
      });
  if (!memory.registered || (self.boot_awaited() && !self.invalid) ||
      (is_to_reset && !facts.rules.borrows_adapter()))
    return writing(converge(self, while_settling(self, own)));
  // Slurm refuses to end the DOWN of an INVAL node, so our record waits until it is valid. Nor does
  // it give up a reboot that is cancelled, before ResumeTimeout.
  if (self.invalid && (is_down_by_us(self, own) || (self.reboot_issued && memory.cancelled)))
    return writing(converge(self, released(self, own)));
  if (is_drained_for_reboot(self))
    return writing(converge(self, released(own, self.name + " stays drained for its own reboot")));
  // DOWN would kill a job that landed before the drain.
  if (is_to_go_down(self)) {
    if (!facts.view.jobs) return facts.jobs_failed ? Decision() : Look{};
    const auto is_here = [&](const Job& job) { return contains(job.nodes, self.name); };
    if (std::ranges::any_of(*facts.view.jobs, is_here)) return std::nullopt;
  }
  Record record = own;
  record.earlier = beneath(own);
  return Write{undo_record(self, record)};
}

// A crash of the controller has lost that it sent the reboot which we had asked for, and it would
// send that again as soon as slurmd registers.
Changes withdraw_served_reboot(const Facts& facts, const Memory& memory,
                               const std::optional<Record>& own) {
  const Node& self = facts.self;
  const bool is_ours = own && own->cycled &&
                       (own->cause == Cause::roll || own->cause == Cause::link) &&
                       self.reboot_requested && self.next == NextState::none &&
                       was_held_in_reboot(self) && self.reason == format_record(*own);
  // With no restart since our record, a resume has ended our reboot, and this one is an admin's.
  const bool is_served = !memory.registered && self.reason_time < facts.now.booted() &&
                         self.reason_time < facts.settings.controller_started;
  return is_ours && is_served && !self.down && !self.invalid ? resume_under(self, *own) : Changes();
}

// Slurm takes a boot for a crash if it has not asked for it, or if a resume has made it forget.
Changes excuse_boot(const Facts& facts, Memory& memory, const std::optional<Record>& own) {
  const Node& self = facts.self;
  if (!memory.summoned || self.has_reboot() || self.powering_up) return {};
  // A command has put its record on that DOWN.
  if (own && own->earlier.down && own->earlier.reason == unexpected_reboot) {
    Record record = *own;
    record.earlier = {.drain = own->earlier.drain};
    record.cycled = true;
    return {put_record(self, record)};
  }
  // Slurm sets no reason where there is one.
  const bool shows_crash = is_down_for_absence(self) ||
                           (memory.registered && self.down &&
                            (self.reason_time < *memory.summoned || self.reason == "resumed"));
  if ((own && own->cycled) || !(shows_crash || (!memory.registered && !self.down))) {
    if (memory.registered) memory.summoned.reset();
    return {};
  }
  Record record = on_top_of(self, released(self, {.cycled = true}));
  // Slurm's reason may have replaced an admin's, which our note still has.
  if (!is_down_for_absence(self) || record.earlier.reason == self.reason) {
    if (is_down_for_absence(self)) record.earlier.reason.clear();
    record.earlier.down = false;
  }
  return self.allocated ? Changes() : Changes{put_record(self, record)};
}

// Also beneath a record that a command has put there since.
bool lacks_reason(const Node& self) {
  const auto shown = parse_record(self.reason);
  const Earlier found =
      shown ? shown->earlier : Earlier{self.reason, self.drain, self.fail, self.down};
  return (found.drain || found.fail || found.down) &&
         (found.reason.empty() || found.reason == unexpected_reboot);
}

}  // namespace

void note_reason(const Node& self, Memory& memory) {
  if (lacks_reason(self)) return;
  const bool is_at_risk =
      self.powered_down && (self.drained() || self.down) && !parse_record(self.reason);
  memory.reason_asleep = is_at_risk ? self.reason : "";
  memory.down_asleep = is_at_risk && self.down;
}

Decision restore_reason(const Facts& facts, const Memory& memory) {
  const Node& self = facts.self;
  const auto own = record_of(self);
  if (memory.reason_asleep.empty() || !lacks_reason(self) || self.allocated ||
      (own && own->earlier.reason.starts_with(memory.reason_asleep)))
    return std::nullopt;
  Node known = self;
  known.reason = memory.reason_asleep;
  known.down = memory.down_asleep;
  Record record = record_of(known).value_or(on_top_of(known, released(self, {})));
  if (own && !own->text.empty()) {
    record = *own;
    record.earlier.reason = known.reason;
  }
  record.cycled = record.cycled || memory.summoned;
  return Write{{put_record(self, record)}};
}

bool is_our_prolog_error(const Node& self, const Memory& memory) {
  if (!self.drain || memory.refused == WallTime{}) return false;
  // Slurm sets no reason where there is one, and from 24.11 it may have kept that of our undrain.
  if (self.reason == "resumed") return self.reason_time <= memory.refused;
  return self.reason == prolog_error &&
         std::chrono::abs(self.reason_time - memory.refused) <= refusal_echo;
}

// Also once somebody has taken that drain for an admin's, and has put our record on top.
Decision own_refusal(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  // The note that we would replace may tell of a resume, which cancels the request.
  const Phase phase = memory.request.phase;
  if (phase == Phase::resetting || (is_stored(phase) && lifted_request(self))) return std::nullopt;
  if (is_our_prolog_error(self, memory)) {
    const auto cut_off = record_of({.name = self.name, .hold = self.hold});
    const Record beneath = cut_off.value_or(Record());
    const auto text = self.name + " refused a job, and returns shortly";
    return Write{
        {put_record(self, beneath.cause == Cause::request ? beneath : released(beneath, text))}};
  }
  if (memory.refusal_owned == memory.refused) return std::nullopt;
  auto own = record_of(self);
  const std::string reason = own ? without_reboot_marks(own->earlier.reason) : "";
  if ((reason != prolog_error && reason != "resumed") || !own->earlier.drain || own->text.empty()) {
    if (facts.now.wall > memory.refused + refusal_echo) memory.refusal_owned = memory.refused;
    return std::nullopt;
  }
  own->earlier = {};
  return Write{{put_record(self, *own)}};
}

bool is_to_go_down(const Node& self) {
  const auto own = record_of(self);
  return !self.down && own && own->cause != Cause::request && own->next == NextState::down;
}

Decision decide_hold(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  const auto own = record_of(self);
  follow_old_outage(facts, memory, own);
  const Phase phase = memory.request.phase;
  const bool reason_is_free = phase == Phase::none || phase == Phase::pending ||
                              phase == Phase::reserved || phase == Phase::offering;
  if (!reason_is_free || (own && own->cause == Cause::request)) return std::nullopt;

  if (self.drained() || self.down) memory.erased.reset();
  if (memory.erased) return Write{{put_record(self, *memory.erased)}};
  // The gate's note of the ports has served once they are all up, or have been forgotten.
  const bool has_ports = memory.link.up || (own && own->forget && !own->port.empty());
  if (!self.ports.empty() && has_ports && memory.registered && phase == Phase::none &&
      !self.has_reboot() && !self.powering_up) {
    return Write{{put_ports(self.name, "")}};
  }
  if (auto step = writing(withdraw_served_reboot(facts, memory, own))) return step;
  if (auto step = writing(excuse_boot(facts, memory, own))) return step;
  if (const auto wanted = wanted_record(facts, memory, own))
    return writing(keep(facts, memory, *wanted, own));
  if (own) return release(facts, memory, *own);
  // Slurm still waits for a job's reboot that was cancelled, and the DOWN at its timeout is ours.
  if (memory.cancelled && self.powering_up && !self.allocated && !self.has_reboot() &&
      !facts.settings.power_saving) {
    const auto text = self.name + "'s reboot is cancelled, and Slurm awaits it until ResumeTimeout";
    return Write{{put_record(self, on_top_of(self, released({.cycled = true}, text)))}};
  }

  // A record left on a resumed node would come back to life with the next drain.
  const bool reboots = self.reboot_issued || (self.powering_up && !memory.cancelled);
  if (parse_record(self.reason) ? !reboots : !self.hold.empty())
    return Write{{{.kind = Change::Kind::clear_reason, .node = self.name, .reason = self.reason}}};
  return std::nullopt;
}

}  // namespace sharedio
