// Keeps this node drained while it has a cause, and undoes the drain once the last has gone.
#include "common/protocol/own_drain.h"

#include <algorithm>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

// The host has its link, but the adapter has not come back on this side.
Decision reboot_for_adapter(const Facts& facts, Memory& memory, Record own) {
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
  // An admin who has drained the node may be at work on it, and gets it back as it is.
  // Until slurmd has registered, our record may be needed to excuse this boot.
  if (own.earlier.drain || own.earlier.fail)
    return writing(memory.registered ? undo_record(self, own) : Changes());
  // Slurm ignores the reboot of a node that it takes for powered down.
  if (self.powered_down) return wake_up(facts, memory);
  own.cycled = true;
  return Write{reboot_under(self, own)};
}

Decision keep(const Facts& facts, Memory& memory, const Record& wanted,
              const std::optional<Record>& own) {
  const Node& self = facts.self;
  if (wanted.cause == Cause::link && !facts.link_may_write) return {};
  if (auto step = writing(keep_through_boot(facts, memory, wanted))) return step;
  // Only a command's record goes on top of somebody else's drain.
  if (!is_commands(wanted.cause)) {
    if (!own && is_held(self, facts.settings)) return {};
    if (own && own->text.empty() && self.drained() && !self.boot_awaited() && !own->cycled &&
        (own->earlier.drain || own->earlier.fail)) {
      return Write{undo_record(self, *own)};
    }
  }
  const Decision step = writing(converge(self, wanted));
  return !step && own ? reboot_for_adapter(facts, memory, *own) : step;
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
  // Our reason has stood in for Slurm's. With ReturnToService=1, this one brings the node back.
  if (self.down && memory.was_up && record.earlier.reason.empty())
    record.earlier.reason = silent_node;
  return Write{undo_record(self, record)};
}

}  // namespace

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
      !self.has_reboot() && !self.powering_up && !has_reboot_seal(self.claims)) {
    return Write{{put_ports(self.name, "")}};
  }
  if (auto step = writing(withdraw_served_reboot(facts, memory, own))) return step;
  if (auto step = writing(end_stale_reboot(facts, memory, own))) return step;
  if (auto step = writing(excuse_boot(facts, memory, own))) return step;
  if (const auto wanted = wanted_record(facts, memory, own))
    return keep(facts, memory, *wanted, own);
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
