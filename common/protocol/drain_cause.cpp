// What this node's drain is to say: the strongest cause that it has.
#include <fmt/core.h>

#include "common/protocol/own_drain.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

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
        "host late: {0} is not back from its reboot; reset it, or switch it off and run sharedio "
        "cancel {0}",
        host);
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

}  // namespace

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
  // One that is going off would not live to see its link stable, and Slurm wakes no drained node.
  const Duration stable_time = facts.self.powered_down ? 0s : facts.rules.link_stable_time;
  if (facts.now.uptime < memory.link.stable_at(stable_time)) {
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

}  // namespace sharedio
