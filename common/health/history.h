// All that is known of one node's links. The daemon keeps it across its own restarts, and sends it
// to whoever asks. With no daemon, a command builds one from what it can read itself.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/core/port.h"
#include "common/core/slurm_facts.h"
#include "common/health/counters.h"

namespace sharedio {

inline constexpr std::size_t max_events = 256;
inline constexpr std::size_t max_jobs_per_event = 16;
// A failover this close to a drop, or to its end, coincides with it.
inline constexpr std::chrono::seconds failover_margin = 10s;

enum class EventKind {
  drop,
  up,
  failover,
  manager_silent,
  manager_answers,
  partner_reboot,
  errors,
  counters_reset,
  saturated,
  rate,
  hot,
  cooled,
  unfit,
  fit,
};

struct Event {
  WallTime time{};
  EventKind kind = EventKind::drop;
  std::string port;
  std::string text;

  // What surrounded a drop.
  bool planned = false;
  bool failover = false;
  bool partner_reboot = false;
  std::optional<std::chrono::seconds> down_for;  // Nothing while it lasts.
  std::optional<double> celsius;
  std::optional<double> traffic_gbps;
  Counters errors;
  std::vector<JobId> jobs;

  std::string id;  // With its time, this tells it from every other event of its node.

  bool is_unplanned_drop() const { return kind == EventKind::drop && !planned; }
  bool operator==(const Event&) const = default;
};

struct Manager {
  std::string guid;
  std::uint32_t lid = 0;
  int priority = 0;
  bool master = false;
  std::string description;
};

// The subnet managers, as one port sees them.
struct ManagerSurvey {
  std::optional<bool> answers;  // Nothing if the question could not be put.
  std::vector<Manager> managers;
  Counters counters;  // The port's own, from its performance agent.

  const Manager* master() const;
};

struct ErrorSample {
  WallTime time{};
  Counters errors;
  bool with_drop = false;  // Any link errs as it goes down and trains again.
};

struct PortHistory {
  Port port;          // Its state is empty while the device is gone.
  bool used = false;  // It has been ACTIVE, or the configuration names it.
  std::optional<double> celsius;
  std::optional<double> traffic_gbps;
  double best_gbps = 0;
  std::vector<ErrorSample> errors;  // Of the last hour.
  ManagerSurvey survey;

  std::uint64_t drops = 0;
  std::uint64_t planned_drops = 0;
  std::uint64_t failovers = 0;
  std::uint64_t samples = 0;
  std::uint64_t hot_samples = 0;

  std::optional<Uptime> sampled;
  std::uint32_t manager_lid = 0;  // As of when the port was last ACTIVE.
  std::string manager_guid;
  bool hot = false;
  bool excused = false;  // A planned reset has touched the counters since the last sample.
  bool dropped = false;  // So has a drop.
  int unseen_drops = 0;  // How far link_downed is ahead of the drops that we saw.

  Counters errors_since(WallTime time, bool with_drops) const;
};

// How far an unfit link has got towards draining its node.
enum class Standing {
  fit,
  waiting,    // For its turn to count the nodes that are drained already.
  admitted,   // There was room.
  confirmed,  // There still was, with the nodes that drained at the same moment.
  withheld,   // There is none.
};

struct PartnerSeen {
  std::string node;
  std::string boot;
  WallTime heard{};
};

struct History {
  std::string node;
  std::string boot;
  std::uint64_t revision = 0;  // Rises with each change that should outlive the daemon.
  WallTime sampled{};
  std::vector<PortHistory> ports;
  std::vector<Event> events;  // Oldest first.
  std::vector<PartnerSeen> partners;

  std::string fault;  // Why the link is unfit. It stays the same until it clears.
  std::string faulty_port;
  WallTime last_trouble{};
  WallTime cleared{};
  Standing standing = Standing::fit;

  std::uint32_t counted = 0;  // The events of this boot.
  WallTime since{};           // It has every drop from then on.
  WallTime repaired{};        // By `sharedio clear`. No drop before it counts.
  std::string took_link;      // A client of this node, whose last reboot took the link with it.
  bool recalled = false;      // sharedioctld has said what earlier boots have left.

  // As of the moment of asking.
  bool reset_planned = false;
  Names silent_partners;
  WallTime started{};               // The daemon.
  std::uint64_t launch_checks = 0;  // How often a prolog has asked it since.

  bool drains() const { return standing == Standing::admitted || standing == Standing::confirmed; }
  void add(Event event);
  // Those of them that it lacks, in the order of time. It may then have more than `max_events`.
  void merge(const std::vector<Event>& more);
};

const char* name_of(EventKind kind);
const char* name_of(Standing standing);
// "84 C, 310.2 Gb/s, symbol_error +12, a failover, jobs 4711, down for 3 s"
std::string describe_surroundings(const Event& drop);
// "n003 HCA-1 (LID 4)"
std::string describe(const Manager& manager);

}  // namespace sharedio
