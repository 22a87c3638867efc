// After a request: its outcome on this node, and what is left of it on the clients and in Slurm.
#include <algorithm>

#include "common/core/backfill.h"
#include "common/protocol/client_power.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

using Kind = Change::Kind;

// A request from an earlier boot has been served, whether that boot was ours or a crash.
Decision settle(const Facts& facts, Memory& memory, const Record& request) {
  const Node& self = facts.self;
  if (request.job != 0 && !is_ended(memory.claims, request.claim)) {
    memory.request = {.record = request, .began = facts.now.wall};
    enter(memory, Phase::offering, facts.now);
    return Look{};
  }
  const bool ends_down = request.next == NextState::down;
  // A next state ends the drain that the request has found. A DOWN beneath it has come since.
  const bool ends_drained =
      (request.earlier.drain && (request.next == NextState::none || request.earlier.down)) ||
      request.earlier.fail;
  const std::string issued = with_reboot_marks(request.earlier.reason, "reboot issued");

  // Slurm is about to give the outcome itself, and needs only the admin's reason back.
  if (self.reboot_issued && !memory.registered && self.next == NextState::down && ends_down)
    return Write{{{.kind = Kind::set_reason, .node = self.name, .reason = issued, .hold = ""}}};
  // The time of its reason tells `sharedio wait` how long it has.
  if (self.reboot_issued && !memory.registered) return std::nullopt;

  Record outcome =
      released(request, self.name + " has rebooted, and returns once its link is good");
  outcome.earlier.drain = ends_drained && !request.earlier.fail;
  // Slurm would replace a reason that has its mark already, as it issues the reboot that it holds.
  outcome.earlier.reason = ends_down ? with_reboot_marks(issued, "reboot complete")
                           : self.reboot_requested && !repeats_request(self)
                               ? request.earlier.reason
                               : issued;
  outcome.next = ends_down ? NextState::down : NextState::none;
  outcome.cycled = true;
  // A boot later than ResumeTimeout leaves the node DOWN, as Slurm alone would.
  // But a repair or a power-off that began meanwhile is what has made it late.
  const bool was_out = std::ranges::any_of(memory.claims, [&](const Claim& claim) {
    return is_outage(cause_of(claim.kind)) && claim.covers(self.name);
  });
  if (reboot_timed_out(self) && !request.cycled && !was_out) {
    outcome.earlier.reason = with_reboot_marks(issued, "reboot timed out");
    outcome.earlier.down = true;
  }
  // The controller lost the news of our boot, and would repeat the reboot.
  if (repeats_request(self) && !self.invalid) return Write{resume_under(self, outcome)};
  return Write{{put_record(self, outcome)}};
}

Decision drop_reservations(const Facts& facts, const Memory& memory) {
  if (!facts.view.reservations) return std::nullopt;
  const Reservation* in_use =
      memory.request.reserved_from != WallTime{} ? own_reservation(facts, memory) : nullptr;
  for (const auto& reservation : *facts.view.reservations) {
    if (is_for_request(reservation, facts.rules.node, memory.boot.size()) &&
        &reservation != in_use) {
      return Write{{{.kind = Kind::unreserve, .reservation = reservation.name}}};
    }
  }
  return std::nullopt;
}

// A client releases itself. The host steps in only for one that cannot.
Decision free_clients(const Facts& facts, const Memory& memory) {
  Changes changes;
  for (const auto& name : facts.rules.dependants()) {
    const Node* client = facts.view.find(name);
    const auto record = client != nullptr ? record_of(*client) : std::nullopt;
    if (const Peer* peer = facts.peer(name); client != nullptr && peer != nullptr && !peer->claims)
      append(changes, drop_old_note(*client));
    // One that we switch on is about to release itself.
    if (!record || record->off || client->boot_awaited() ||
        facts.now.wall < record->since + facts.settings.resume_timeout)
      continue;
    if (!is_hosts_to_undo(*client, facts.rules, memory, facts.now)) continue;
    // After a reset, only the client knows whether its link is back.
    const bool boots = std::ranges::any_of(memory.claims, [&](const Claim& claim) {
      return contains(switched_off(claim, facts.rules), name);
    });
    const bool silent = facts.called && facts.peer(name) == nullptr;
    const bool is_free = memory.cancelled && !is_drained_for_reboot(*client) && !boots;
    if (silent && (client->powered_down || is_free))
      append(changes, undo_for_daemon(*client, *record));
  }
  return writing(std::move(changes));
}

}  // namespace

bool is_hosts_to_undo(const Node& client, const Rules& rules, const Memory& memory, Now now) {
  const auto record = record_of(client);
  if (!record) return false;
  if (record->cause == Cause::host_reset) return true;
  // Slurm wakes no drained node, so one that sleeps never sees that its cause has gone.
  if (!client.powered_down || client.allocated) return false;
  if (record->cause == Cause::link) {
    const Uptime good_from = memory.link.stable_at(rules.link_stable_time);
    return memory.link.up && client.reason_time <= now.wall + (good_from - now.uptime);
  }
  return record->cause == Cause::released ||
         (is_ended(memory.claims, record->claim) && !memory.is_claimed(client.name));
}

Decision decide_aftermath(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  const Phase phase = memory.request.phase;
  if (const auto request = phase == Phase::none ? stored_request(self) : std::nullopt) {
    if (is_from_this_boot(*request, facts, memory)) {
      const Record record = released(*request, self.name + "'s reboot is cancelled");
      // Slurm may have taken the reboot that we had asked for just as it was cancelled.
      const bool is_asked = repeats_request(self) && !self.invalid;
      return Write{is_asked ? resume_under(self, record) : Changes{put_record(self, record)}};
    }
    if (auto step = settle(facts, memory, *request)) return step;
  }
  // A gate on the controller may be at work, and needs the clients drained.
  const bool goes_down =
      (self.boot_awaited() && memory.registered && !self.invalid) || has_reboot_seal(memory.claims);
  if (!goes_down && !facts.rules.dependants().empty() &&
      (phase == Phase::none || phase == Phase::pending)) {
    if (auto step = power_clients_on(facts, memory)) return step;
    if (auto step = phase == Phase::none ? free_clients(facts, memory) : Decision()) return step;
  }
  return drop_reservations(facts, memory);
}

}  // namespace sharedio
