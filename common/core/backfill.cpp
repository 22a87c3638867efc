#include "common/core/backfill.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/core/hostlist.h"

namespace sharedio {
namespace {

constexpr std::string_view name_prefix = "sharedio_";

bool overlap(const Names& a, const Names& b) { return std::ranges::find_first_of(a, b) != a.end(); }

}  // namespace

std::string reservation_name(std::string_view host, std::string_view tag) {
  return fmt::format("{}{}_{}", name_prefix, host, tag);
}

bool is_for_request(const Reservation& reservation, const std::string& host,
                    std::size_t tag_length) {
  const std::string prefix = reservation_name(host, "");
  return reservation.name.starts_with(prefix) &&
         reservation.name.size() == prefix.size() + tag_length && contains(reservation.nodes, host);
}

bool is_our_reservation(const Reservation& reservation) {
  return reservation.name.starts_with(name_prefix);
}

bool is_spoken_for(const Names& nodes, const std::vector<Reservation>& reservations, WallTime start,
                   WallTime now) {
  return std::ranges::any_of(reservations, [&](const Reservation& other) {
    const bool in_time = other.end > now && other.start < start + reservation_length;
    return !is_our_reservation(other) && in_time && overlap(other.nodes, nodes);
  });
}

std::optional<WallTime> backfill_start(const Names& nodes, const std::vector<Job>& jobs,
                                       const std::vector<Reservation>& reservations, WallTime now) {
  WallTime start{};
  for (const auto& job : jobs) {
    if (!overlap(job.nodes, nodes)) continue;
    if (job.end == WallTime{}) return std::nullopt;
    if (job.state != JobState::completing) start = std::max(start, job.end);
  }
  if (start <= now + drain_lead || is_spoken_for(nodes, reservations, start, now))
    return std::nullopt;
  return start;
}

Change reserve(const std::string& name, const Names& nodes, WallTime start) {
  return {.kind = Change::Kind::reserve,
          .node = compress_hostlist(nodes),
          .reservation = name,
          .start = start,
          .end = start + reservation_length};
}

}  // namespace sharedio
