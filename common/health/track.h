// How observations become history.
#pragma once

#include "common/core/settings.h"
#include "common/core/tray.h"
#include "common/health/history.h"

namespace sharedio {

// The node's circumstances when something was observed.
struct Moment {
  Now now;
  bool planned = false;  // A reset of the adapter that we know of is under way.
  std::vector<JobId> jobs;
};

// A port with its counters.
struct Reading {
  Port port;
  std::optional<double> celsius;
};

// The InfiniBand ports, or those that the configuration names.
bool is_judged(const Port& port, const std::optional<Names>& expected);

// `blinked` names the ports for which the kernel reported a drop, which may be over already.
void track_states(History& history, const std::vector<Port>& ports, const Names& blinked,
                  const std::optional<Names>& expected, const Moment& moment);

// A port's state is left to track_states, which must have seen the port first.
void track_readings(History& history, const std::vector<Reading>& readings,
                    const HealthSettings& settings, const Moment& moment);
// A counter tells of a drop whose event may still be on its way. The next sample settles it.
bool has_unseen_drops(const History& history);

void track_survey(History& history, PortHistory& port, ManagerSurvey survey, WallTime now);

// `tray` is this node's, as configured.
void track_partner(History& history, const PartnerSeen& partner, const Tray& tray);

}  // namespace sharedio
