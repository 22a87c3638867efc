// A node's own drain: set while a cause lasts, and undone when the last one has gone.
#include <fmt/core.h>

#include <algorithm>

#include "common/core/drain.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

// Slurm reports the failed prolog within seconds. A later "Prolog error" is someone else's.
constexpr std::chrono::seconds refusal_echo = 30s;

bool has_lapsed(const Record& record, WallTime now) {
  return record.until != WallTime{} && record.until <= now;
}

bool link_is_stable(const Facts& facts, const Memory& memory) {
  return facts.now.uptime >= memory.link.stable_at(facts.rules.link_stable_time);
}

// The command has ended, though a resume or a crash may have kept its word from the reason.
bool is_over(const Record& outage, const Claims& claims) {
  const Claim* own = find_claim(claims, outage.claim);
  return own != nullptr && std::ranges::all_of(claims, [&](const Claim& claim) {
           return claim.kind != own->kind || claim.stage == ClaimStage::ended;
         });
}

// Whether our record holds the node for a command that no longer wants it.
bool is_left_over(const Node& self, const Record& own, const Memory& memory) {
  // Only a crash of the controller brings back a record from before a release.
  if ((is_outage(own.cause) || own.cause == Cause::roll) && self.reason_time < memory.released)
    return true;
  const auto outage = outage_in(own);
  return outage && is_over(*outage, memory.claims) && !self.boot_awaited();
}

void follow_outage(const Facts& facts, Memory& memory, const std::optional<Record>& own) {
  if (const auto outage = own ? outage_in(*own) : std::nullopt) {
    memory.outage = outage;
  } else if (own && (own->cause == Cause::released || own->cause == Cause::request)) {
    memory.outage.reset();
  }
  if (memory.outage &&
      (has_lapsed(*memory.outage, facts.now.wall) || is_over(*memory.outage, memory.claims)))
    memory.outage.reset();
  const Node& self = facts.self;
  const bool closed_and_empty = own && !self.allocated && !self.completing;
  memory.sealed = memory.outage && (memory.sealed || closed_and_empty);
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

// The command's own record is gone, as after a resume while the node had no daemon. This one ends
// with the seal.
std::optional<Record> seal_record(const Facts& facts, const Claims& claims) {
  const std::string& host = facts.rules.adapter_host();
  for (const auto& claim : claims) {
    if (!claim.sealed() || claim.kind == ClaimKind::reboot) continue;
    const char* command = claim.kind == ClaimKind::power  ? "power on"
                          : claim.kind == ClaimKind::roll ? "cancel"
                                                          : "service end";
    return Record{.cause = Cause::released,
                  .text = fmt::format("sealed: {}, until: sharedio {} {}",
                                      describe_claim(claim, host), command, host),
                  .cycled = true};
  }
  return std::nullopt;
}

// The strongest cause to keep this node drained, short of an outage.
std::optional<Record> wanted_record(const Facts& facts, const Memory& memory,
                                    const std::optional<Record>& own) {
  if (memory.promise || memory.host_has_request) return host_record(facts);
  if (own && own->off) return own;
  if (auto record = seal_record(facts, memory.claims)) return record;
  if (!link_is_stable(facts, memory)) {
    // While the link settles, the record that is there will do.
    if (own && (memory.link.up || own->next == NextState::down)) return own;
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
Decision reboot_for_adapter(const Facts& facts, const Memory& memory, Record own) {
  const Node& self = facts.self;
  const Peer* host = facts.peer(facts.rules.tray.host);
  const bool due = facts.rules.borrows_adapter() &&
                   facts.rules.tray.policy == ClientPolicy::reboot && !memory.link.up &&
                   host != nullptr && host->link_up_for &&
                   *host->link_up_for >= facts.rules.adapter_wait_time &&
                   facts.now.uptime - memory.link.since >= facts.rules.adapter_wait_time;
  if (!due || own.cause != Cause::link || self.reboot_requested || self.down) return std::nullopt;
  // Once only: a boot that began with the adapter there has not helped, and nor would another.
  if (facts.now.uptime < host->link_up_for.value()) return std::nullopt;
  own.cycled = true;
  return Write{{{.kind = Kind::reboot, .node = self.name, .reason = format_record(own)}}};
}

Decision keep(const Facts& facts, const Memory& memory, const Record& wanted,
              const std::optional<Record>& own) {
  const Node& self = facts.self;
  if (self.powering_up || (!own && is_held(self, facts.settings))) return std::nullopt;
  const Change change = put_record(self.name, on_top_of(self, wanted));
  // The time of a rebooting node's reason tells `sharedio wait` how long it has.
  if (self.drained() && (self.reason == change.reason || self.reboot_issued)) {
    return own ? reboot_for_adapter(facts, memory, *own) : Decision();
  }
  if (wanted.cause == Cause::link && !facts.link_may_write) return std::nullopt;
  return Write{{change}};
}

Step undo(const Node& self, Memory& memory, const Record& record) {
  const Changes changes = undo_record(self, record);
  if (changes.size() > 1 && changes.front().kind == Kind::resume) memory.erased = record;
  return Write{changes};
}

Decision release(const Facts& facts, Memory& memory, const Record& own) {
  const Node& self = facts.self;
  // An UNDRAIN before slurmd has registered would hide from Slurm that the node has rebooted.
  if (!memory.registered || (self.boot_awaited() && !self.invalid)) return std::nullopt;
  if (own.cause == Cause::link && !facts.link_may_write) return std::nullopt;
  // UNDRAIN would strip a pending reboot of its ASAP or its reason. That reboot ends the drain.
  if (self.reboot_requested && self.next != NextState::none && self.drain) {
    return keep(facts, memory, released(own, self.name + " stays drained for its own reboot"), own);
  }
  // DOWN would kill a job that landed before the drain.
  if (is_to_go_down(self)) {
    if (!facts.view.jobs) return facts.jobs_failed ? Decision() : Look{};
    const auto is_here = [&](const Job& job) { return contains(job.nodes, self.name); };
    if (std::ranges::any_of(*facts.view.jobs, is_here)) return std::nullopt;
  }
  return undo(self, memory, on_top_of(self, own));
}

Decision restore_outage(const Facts& facts, const Record& outage,
                        const std::optional<Record>& own) {
  const Node& self = facts.self;
  if (self.powering_up ||
      (own && self.drained() && outage_in(*own) && own->cause != Cause::released)) {
    return std::nullopt;
  }
  // An admin's resume has ended the drain that the outage stood on, and a new drain replaces it.
  return Write{{put_record(self.name, on_top_of(self, outage))}};
}

}  // namespace

bool is_our_prolog_error(const Node& self, const Memory& memory) {
  if (!self.drain || memory.refused == WallTime{}) return false;
  // Slurm sets no reason where there is one, and from 24.11 it may have kept that of our undrain.
  if (self.reason == "resumed") return self.reason_time <= memory.refused;
  return self.reason == prolog_error &&
         std::chrono::abs(self.reason_time - memory.refused) <= refusal_echo;
}

bool is_to_go_down(const Node& self) {
  const auto own = record_of(self);
  return !self.down && own && own->cause != Cause::request && own->next == NextState::down;
}

Decision decide_hold(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  const auto own = record_of(self);
  if (own && is_left_over(self, *own, memory)) {
    return Write{{put_record(self.name, end_outage(self.name, *own))}};
  }
  follow_outage(facts, memory, own);
  if (const auto record = memory.shown ? under_new_reboot(self, *memory.shown) : std::nullopt) {
    return Write{{put_record(self.name, *record)}};
  }
  const Phase phase = memory.request.phase;
  const bool reason_is_free = phase == Phase::none || phase == Phase::pending ||
                              phase == Phase::reserved || phase == Phase::offering;
  if (!reason_is_free || (own && own->cause == Cause::request)) return std::nullopt;

  const bool drained_by_refusal = is_our_prolog_error(self, memory);
  if (self.down && !is_down_for_absence(self)) memory.erased.reset();
  if (memory.erased && (!self.drained() || drained_by_refusal) && !self.powering_up)
    return Write{{put_record(self.name, *memory.erased)}};
  memory.erased.reset();
  if (drained_by_refusal) {
    const Record refused = released({}, self.name + " refused a job, and returns shortly");
    Record record = memory.outage.value_or(refused);
    record.earlier = {};
    return Write{{put_record(self.name, record)}};
  }
  if (own && own->cause == Cause::released && outage_in(*own) && !self.boot_awaited()) {
    return undo(self, memory, *own);
  }
  if (memory.outage) return restore_outage(facts, *memory.outage, own);
  if (own && own->cause == Cause::roll && !has_lapsed(*own, facts.now.wall)) return std::nullopt;
  if (const auto wanted = wanted_record(facts, memory, own))
    return keep(facts, memory, *wanted, own);
  if (own) return release(facts, memory, *own);

  // A record left on a resumed node would come back to life with the next drain, or with the
  // timeout of a job's reboot that was cancelled.
  const bool reboots =
      self.reboot_requested || self.reboot_issued || (self.powering_up && !memory.cancelled);
  if (parse_record(self.reason) && !reboots) {
    return Write{{{.kind = Kind::clear_reason, .node = self.name, .reason = self.reason}}};
  }
  return std::nullopt;
}

}  // namespace sharedio
