// A node whose link is put through a story, with the clock in the test's hands.
#pragma once

#include <algorithm>

#include "common/health/fitness.h"
#include "common/health/track.h"

namespace sharedio {

struct Story {
  History history;
  HealthSettings settings;
  Port port{.device = "mlx5_0",
            .number = 1,
            .link_layer = "InfiniBand",
            .state = "ACTIVE",
            .rate = "400 Gb/sec (4X NDR)",
            .sm_lid = 1,
            .counters = {{"symbol_error", 0}, {"link_downed", 0}, {"port_rcv_data", 0}}};
  double celsius = 55;
  Moment moment{.now = {.wall = WallTime(1'000'000s)}};

  explicit Story(const std::string& node = "n1") : history{.node = node, .boot = "boot"} { look(); }

  WallTime now() const { return moment.now.wall; }

  void look() {
    track_states(history, {port}, {}, {}, moment);
    track_readings(history, {{port, celsius}}, settings, moment);
    judge_fitness(history, settings, now());
  }
  void pass(std::chrono::seconds time) {
    moment.now.uptime += time;
    moment.now.wall += time;
    look();
  }
  void set_state(const char* state, std::chrono::seconds then = 5s) {
    port.state = state;
    look();
    pass(then);
  }
  void drop(std::chrono::seconds then = 30s) {
    ++port.counters["link_downed"];
    set_state("DOWN");
    set_state("ACTIVE", then);
  }
  std::vector<Event> events(EventKind kind) const {
    auto found = history.events;
    std::erase_if(found, [&](const Event& event) { return event.kind != kind; });
    return found;
  }
};

}  // namespace sharedio
