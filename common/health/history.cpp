#include "common/health/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace sharedio {
namespace {

// Drops are what a diagnosis rests on, so other events cannot push out the last half of them.
void drop_oldest(History& history) {
  auto& events = history.events;
  const auto drops = std::ranges::count_if(events, &Event::is_unplanned_drop);
  const bool spares_drops = static_cast<std::size_t>(drops) <= max_events / 2;
  const auto oldest =
      spares_drops ? std::ranges::find_if_not(events, &Event::is_unplanned_drop) : events.begin();
  if (oldest->is_unplanned_drop()) history.since = std::max(history.since, oldest->time + 1s);
  events.erase(oldest);
}

}  // namespace

const Manager* ManagerSurvey::master() const {
  const auto found = std::ranges::find(managers, true, &Manager::master);
  return found == managers.end() ? nullptr : &*found;
}

Counters PortHistory::errors_since(WallTime time, bool with_drops) const {
  Counters sum;
  for (const auto& sample : errors) {
    if (sample.time >= time && (with_drops || !sample.with_drop)) add_to(sum, sample.errors);
  }
  return sum;
}

void History::add(Event event) {
  ++revision;
  event.id = fmt::format("{}.{:06}", boot.substr(0, 8), ++counted);
  events.push_back(std::move(event));
  while (events.size() > max_events) drop_oldest(*this);
}

void History::merge(const std::vector<Event>& more) {
  std::set<std::pair<WallTime, std::string>> known;
  for (const auto& event : events) known.emplace(event.time, event.id);
  std::vector<Event> all;
  std::ranges::copy_if(more, std::back_inserter(all), [&](const Event& event) {
    return known.emplace(event.time, event.id).second;
  });
  std::ranges::move(events, std::back_inserter(all));
  std::ranges::stable_sort(all, {}, &Event::time);
  events = std::move(all);
  ++revision;
}

const char* name_of(EventKind kind) {
  constexpr const char* names[] = {"drop",
                                   "up",
                                   "failover",
                                   "manager_silent",
                                   "manager_answers",
                                   "partner_reboot",
                                   "errors",
                                   "counters_reset",
                                   "saturated",
                                   "rate",
                                   "hot",
                                   "cooled",
                                   "unfit",
                                   "fit"};
  static_assert(std::size(names) == static_cast<std::size_t>(EventKind::fit) + 1);
  return names[static_cast<int>(kind)];
}

const char* name_of(Standing standing) {
  constexpr const char* names[] = {"fit", "waiting", "admitted", "confirmed", "withheld"};
  static_assert(std::size(names) == static_cast<std::size_t>(Standing::withheld) + 1);
  return names[static_cast<int>(standing)];
}

std::string describe_surroundings(const Event& drop) {
  Names parts;
  if (drop.planned) parts.emplace_back("planned");
  if (drop.celsius) parts.push_back(fmt::format("{:.0f} C", *drop.celsius));
  if (drop.traffic_gbps) parts.push_back(fmt::format("{:.1f} Gb/s", *drop.traffic_gbps));
  if (!drop.errors.empty()) parts.push_back(describe_rises(drop.errors));
  if (drop.failover) parts.emplace_back("a failover");
  if (drop.partner_reboot) parts.emplace_back("the partner's reboot");
  Names jobs;
  for (const JobId job : drop.jobs) jobs.push_back(std::to_string(job));
  if (!jobs.empty()) parts.push_back((jobs.size() == 1 ? "job " : "jobs ") + join(jobs, " "));
  if (drop.down_for) parts.push_back(fmt::format("down for {} s", drop.down_for->count()));
  return join(parts, ", ");
}

std::string describe(const Manager& manager) {
  return fmt::format("{} (LID {})",
                     manager.description.empty() ? manager.guid : manager.description, manager.lid);
}

}  // namespace sharedio
