// Backfill for `scontrol reboot`: the request waits in a reservation rather than behind a drain.
#include <algorithm>

#include "common/core/backfill.h"
#include "common/protocol/request.h"

namespace sharedio {

const Reservation* own_reservation(const Facts& facts, const Memory& memory) {
  if (!facts.view.reservations) return nullptr;
  const auto& all = *facts.view.reservations;
  const auto found =
      std::ranges::find(all, reservation_name(facts.rules.node, memory.boot), &Reservation::name);
  return found == all.end() ? nullptr : &*found;
}

bool has_admins_down(const Node& node) {
  return node.down && !node.reboot_issued && !reboot_timed_out(node) &&
         !is_down_for_absence(node) && node.reason != "resumed" && !record_of(node);
}

bool backfills(const Facts& facts, Memory& memory, Decision& decision) {
  Request& request = memory.request;
  const Node& self = facts.self;
  // While Slurm holds the request, nothing of it is recorded yet.
  const Record record = request.phase == Phase::pending ? request_from(self) : request.record;
  const WallTime reserved_from = std::exchange(request.reserved_from, {});
  // A reservation cannot store a next state or an earlier drain.
  const Earlier found = request_from(self).earlier;
  const bool is_out_since =
      request.phase == Phase::reserved && (found.drain || found.fail || has_admins_down(self));
  // Only the time of the reason tells an admin's drain from that of ASAP.
  if (request.phase == Phase::pending && self.asap_drain && self.reboot_requested &&
      self.reason_time > request.began)
    request.no_backfill = true;
  const bool plain = !is_out_since && record.next != NextState::down && !record.earlier.drain &&
                     !record.earlier.fail && !self.powering_up &&
                     (request.phase != Phase::looking || !stored_request(self));
  if (!facts.rules.backfill || request.no_backfill || !plain || facts.jobs_failed) return false;
  if (!facts.every_job || !facts.view.reservations) {
    request.reserved_from = reserved_from;
    decision = Look{};
    return true;
  }

  const auto& reservations = *facts.view.reservations;
  const Names nodes = facts.rules.tray.nodes();
  const Reservation* present = own_reservation(facts, memory);
  const auto start = backfill_start(nodes, *facts.view.jobs, reservations, facts.now.wall);
  const auto ours =
      static_cast<std::size_t>(std::ranges::count_if(reservations, is_our_reservation));
  if (!start || (present == nullptr && ours >= max_reservations)) {
    // Once the drain has taken over it stays, or the jobs that follow could put it off for ever.
    request.no_backfill = request.phase != Phase::pending || self.drained();
    return false;
  }

  request.reserved_from = *start;
  Changes changes;
  if (present == nullptr || present->start != *start) {
    changes.push_back(reserve(reservation_name(facts.rules.node, memory.boot), nodes, *start));
  }
  if (present == nullptr) {
    request.stored = facts.now.wall;
    request.saved = false;
  }
  if (request.phase == Phase::looking) enter(memory, Phase::reserved, facts.now);
  if (request.phase == Phase::reserved && self.reboot_issued) {
    changes.push_back(
        {.kind = Change::Kind::resume, .node = self.name, .reason = "resumed", .hold = ""});
  }
  if (!changes.empty()) decision = Write{changes};
  return true;
}

}  // namespace sharedio
