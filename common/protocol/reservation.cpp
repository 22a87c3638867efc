// Backfill for `scontrol reboot`: the request waits in a reservation rather than behind a drain.
#include <algorithm>

#include "common/core/backfill.h"
#include "common/protocol/request.h"

namespace sharedio {
namespace {

// An admin has set it DOWN, and we have no record on it.
bool has_admins_down(const Node& node) {
  return is_set_down(node) && !reboot_timed_out(node) && !is_down_for_absence(node) &&
         node.reason != "resumed" && !record_of(node);
}

// A reservation cannot store a next state or an earlier drain.
bool fits_reservation(const Node& self, const Request& request) {
  const Record shown = request_from(self);
  // While Slurm holds the request, nothing of it is recorded yet.
  const Record& record = request.phase == Phase::pending ? shown : request.record;
  const bool is_out_since = request.phase == Phase::reserved &&
                            (shown.earlier.drain || shown.earlier.fail || has_admins_down(self));
  return !is_out_since && record.next != NextState::down && !record.earlier.drain &&
         !record.earlier.fail && !self.powering_up &&
         (request.phase != Phase::looking || !stored_request(self));
}

}  // namespace

const Reservation* own_reservation(const Facts& facts, const Memory& memory) {
  if (!facts.view.reservations) return nullptr;
  const auto& all = *facts.view.reservations;
  const auto found =
      std::ranges::find(all, reservation_name(facts.rules.node, memory.boot), &Reservation::name);
  return found == all.end() ? nullptr : &*found;
}

void leave_reservation(const Facts& facts, Memory& memory) {
  Record& record = memory.request.record;
  update_request(facts.self, std::nullopt, record);
  // The reboot would end that. It has come after the request, and so has any drain with it.
  if (has_admins_down(facts.self)) {
    record.earlier.reason = facts.self.reason;
    record.earlier.down = true;
    record.next = NextState::down;
  }
  enter(memory, Phase::handing_back, facts.now);
}

bool backfills(const Facts& facts, Memory& memory, Decision& decision) {
  Request& request = memory.request;
  const Node& self = facts.self;
  const WallTime reserved_from = std::exchange(request.reserved_from, {});
  // Only the time of the reason tells an admin's drain from that of ASAP.
  if (request.phase == Phase::pending && self.asap_drain && self.reboot_requested &&
      self.reason_time > request.began)
    request.no_backfill = true;
  if (request.phase == Phase::pending && facts.rules.backfill && !self.down)
    request.record.earlier.reason = request_from(self).earlier.reason;
  if (!facts.rules.backfill || request.no_backfill || facts.jobs_failed ||
      !fits_reservation(self, request))
    return false;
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
