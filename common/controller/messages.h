// The JSON form of what nodes and commands tell sharedioctld. Its database holds the same.
#pragma once

#include "common/fabric/history_json.h"
#include "common/runner/peer_json.h"
#include "common/watch/diary.h"
#include "common/watch/problems.h"

namespace sharedio {

// The name that a signed message for it bears.
inline constexpr const char* controller_name = "sharedioctld";

// With one more row and its envelope, and encoded by munge, a request of this size is within
// `max_request_size`.
inline constexpr std::ptrdiff_t max_report_size = 32'000;
inline constexpr std::size_t max_nodes_per_query = 500;

struct Report {
  std::string node;
  std::vector<Entry> entries;
  std::vector<Event> events;
  std::optional<Keepsake> keepsake;
};

SHAREDIO_JSON(LoggedJob, id, user)
SHAREDIO_JSON(Entry, id, revision, time, ended, nodes, action, user, uid, from, reason, result,
              asked_by, waited_for, hit, roll)
SHAREDIO_JSON(Keepsake, boot, ports, fault, faulty_port, drains, cleared, repaired, took_link, open)
SHAREDIO_JSON(Report, node, entries, events, keepsake)
SHAREDIO_JSON(Recall, keepsake, drops, repaired)
SHAREDIO_JSON(Diary, boot, open, unsent, counted, awaits_link, last_boot, arrival, has_arrived)
SHAREDIO_JSON(Brief, observes, tray, started, checked, busy, link_up, unfit, drops, took_link,
              guids, unheard)
SHAREDIO_JSON(Problem, code, nodes, seen, next, unprotects, is_trouble, since, confirmed, notified)

// Moves items from the front of `waiting` until they have used up `room`.
template <typename Item>
std::vector<Item> take_what_fits(std::vector<Item>& waiting, std::ptrdiff_t& room) {
  auto end = waiting.begin();
  for (; end != waiting.end() && room > 0; ++end) room -= std::ssize(json_text(*end));
  std::vector<Item> taken(waiting.begin(), end);
  waiting.erase(waiting.begin(), end);
  return taken;
}

}  // namespace sharedio
